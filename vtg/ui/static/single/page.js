/** Use the dark theme if the enclosing Jupyter page does, or else if the system does. */
export function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const notebook = window.frameElement?.ownerDocument.body;
  const applyTheme = () => {
    const lightAttribute = notebook?.dataset.jpThemeLight;
    document.body.classList.toggle("dark", lightAttribute ? lightAttribute === "false" : system.matches);
  };
  system.addEventListener("change", applyTheme);
  if (notebook) new MutationObserver(applyTheme).observe(notebook, { attributeFilter: ["data-jp-theme-light"] });
  applyTheme();
}
