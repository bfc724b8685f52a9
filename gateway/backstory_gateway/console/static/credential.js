// The bearer token, and whose it is. It lasts as long as the tab.

import { byId } from "./dom.js";

const TOKEN = "backstory.token";
const ACCOUNT = "backstory.account";

// Read once. A page that is closing after a sign-in must not send its messages with the new token.
export const token = sessionStorage.getItem(TOKEN);
const dialog = byId("sign-in");

function claims() {
  try {
    const base64 = token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return JSON.parse(new TextDecoder().decode(bytes)) ?? {};
  } catch {
    return {}; // An API key, or no token.
  }
}

/** The only user that a JWT may name. The server checks it; this just fills in the field. */
export const boundUser = claims().sub;

/**
 * The tenant, and a JWT's user, that the server last accepted in this tab. What the browser keeps
 * is filed under it, so it outlasts a change of key and is never shown or sent as another's.
 */
export const account = () => JSON.parse(sessionStorage.getItem(ACCOUNT));
export const setTenant = (tenant) => sessionStorage.setItem(ACCOUNT, JSON.stringify([tenant, boundUser]));

/** Opens the form unasked only once, since retries go on being refused. */
export function askForToken(refusal) {
  byId("sign-in-reason").textContent = token ? refusal : "This server needs a credential.";
  if (!byId("signed-out").hidden) return;
  byId("signed-out").hidden = false;
  dialog.showModal();
}

// Reloads, so that nothing of the previous account stays on the page.
dialog.addEventListener("submit", () => {
  sessionStorage.setItem(TOKEN, byId("token").value.trim());
  location.reload();
});
dialog.addEventListener("close", () => byId("open-sign-in").focus());
byId("open-sign-in").addEventListener("click", () => dialog.showModal());
