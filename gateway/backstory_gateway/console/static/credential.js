// The bearer token. It lasts as long as the tab.

import { byId } from "./dom.js";

const KEY = "backstory.token";

export const token = () => sessionStorage.getItem(KEY);

function claims() {
  try {
    const base64 = token().split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return JSON.parse(new TextDecoder().decode(bytes)) ?? {};
  } catch {
    return {}; // An API key, or no token.
  }
}

/** The only user that a JWT may name. The server checks it; this just fills in the field. */
export const boundUser = () => claims().sub;

/**
 * A short tag for whoever is signed in, so that what the browser keeps for one tenant is never
 * shown or sent as another. It survives a JWT's renewal, and is too short to give a key away.
 */
export function account() {
  const { iss, sub } = claims();
  let hash = 0;
  for (const character of sub ? `${iss} ${sub}` : (token() ?? "")) {
    hash = (Math.imul(hash, 31) + character.codePointAt(0)) >>> 0;
  }
  return hash.toString(36);
}

export function askForToken(refusal) {
  byId("sign-in-reason").textContent = token() ? refusal : "This server needs a credential.";
  if (!byId("sign-in").open) byId("sign-in").showModal();
}

// Both reload, so that nothing of the previous account stays on the page.
byId("sign-in").addEventListener("submit", () => {
  sessionStorage.setItem(KEY, byId("token").value.trim());
  location.reload();
});
byId("sign-out").hidden = !token();
byId("sign-out").addEventListener("click", () => {
  sessionStorage.clear();
  location.replace(location.pathname);
});
