// Builds elements. A string only ever becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

/** `el("p.note", { title }, "text", child)`. Children that are false, null or "" are left out. */
export function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Sets a CSS variable, which the content security policy allows where it refuses `style`. */
export function withShare(element, share) {
  element.style.setProperty("--share", share);
  return element;
}

export function notify(text) {
  byId("notice").hidden = !text;
  byId("notice-text").textContent = text;
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    notify("");
    handle();
  });
}

/** Gives a function that returns a fresh signal and aborts the one before: late replies lose. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
