from compilewatch.cli import main

main()
