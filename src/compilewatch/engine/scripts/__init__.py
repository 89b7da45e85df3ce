"""Write the files that a user can run without compilewatch: repros, model files and saved calls."""
