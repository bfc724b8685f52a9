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

/** Gives `action` back, but deaf to calls while it is running. */
export function once(action) {
  let busy = false;
  return async (...values) => {
    if (busy) return;
    busy = true;
    try {
      return await action(...values);
    } finally {
      busy = false;
    }
  };
}

/** Asks before something is taken away. `details` are elements that show what. */
export function confirmed(question, consequence, verb, ...details) {
  const dialog = byId("confirm");
  byId("confirm-title").textContent = question;
  byId("confirm-text").textContent = consequence;
  byId("confirm-details").replaceChildren(...details);
  byId("confirm-yes").textContent = verb;
  dialog.showModal();
  // Not by `close`, which can arrive after the dialog has opened for the next question.
  return new Promise((resolve) => {
    dialog.oncancel = dialog.onsubmit = (event) => {
      dialog.close();
      resolve(event.submitter?.id === "confirm-yes");
    };
  });
}

/** If `change` takes the focus away, it goes back, or to the same `name`, or else to `fallback`. */
export function keepingFocus(change, fallback) {
  const focused = document.activeElement;
  change();
  const isShown = focused.isConnected && !focused.closest("[hidden]");
  if (isShown && focused === document.activeElement) return;
  const heir = isShown ? focused : focused.name && document.getElementsByName(focused.name)[0];
  (heir || fallback).focus({ preventScroll: true });
}

const awaited = new WeakMap();
const sightings = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
    sightings.unobserve(target);
    awaited.get(target)();
  }
});

/** Puts off a request until its element is in view, so that a long list costs only what is read. */
export function whenSeen(element, load) {
  awaited.set(element, load);
  sightings.observe(element);
}

/** Makes a text area as tall as its text. */
export function fit(box) {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`;
}

export function submitOnEnter(box) {
  box.addEventListener("keydown", (event) => {
    // Enter also confirms a word in an input method; Safari tells that only by the key code.
    const composing = event.isComposing || event.keyCode === 229;
    if (event.key === "Enter" && !event.shiftKey && !composing) {
      event.preventDefault();
      box.form.requestSubmit();
    }
  });
}
