// The buttons that copy a command.

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    // Over plain HTTP there is no clipboard API.
    getSelection().selectAllChildren(code);
    target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
