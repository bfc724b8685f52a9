// The bearer token, and whose it is. It lasts until the tab closes, or any tab signs out.

import { byId } from "./dom.js";

const TOKEN = "backstory.token";
const ACCOUNT = "backstory.account";
// Signing in puts one value in the storage that all tabs share, and a copy in the tab's own. Signing
// out removes the shared one, which also tells a tab that was asleep or on another site just then.
const SIGN_IN = "backstory.sign-in";

function dropTokenIfSignedOut() {
  const own = sessionStorage.getItem(SIGN_IN);
  if (own && own !== localStorage.getItem(SIGN_IN)) sessionStorage.clear();
}

dropTokenIfSignedOut();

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
export let account = JSON.parse(sessionStorage.getItem(ACCOUNT));

export function setTenant(tenant) {
  account = [tenant, boundUser];
  sessionStorage.setItem(ACCOUNT, JSON.stringify(account));
}

/** Starts again with an empty page, unless the token that this page read is still the tab's. */
function leaveIfSignedOut() {
  dropTokenIfSignedOut();
  if (token === sessionStorage.getItem(TOKEN)) return;
  document.body.hidden = true;
  location.replace(location.pathname);
}

export function signOutEveryTab() {
  localStorage.removeItem(SIGN_IN);
  sessionStorage.clear();
  leaveIfSignedOut();
}

/** Opens the form unasked only once, since retries go on being refused. */
export function askForToken(refusal) {
  byId("sign-in-reason").textContent = token ? refusal : "This server needs a credential.";
  if (!byId("signed-out").hidden) return;
  byId("signed-out").hidden = false;
  dialog.showModal();
}

// Reloads, so that nothing of the previous account stays on the page.
dialog.addEventListener("submit", () => {
  if (!localStorage.getItem(SIGN_IN)) localStorage.setItem(SIGN_IN, Date.now());
  sessionStorage.setItem(SIGN_IN, localStorage.getItem(SIGN_IN));
  sessionStorage.setItem(TOKEN, byId("token").value.trim());
  location.reload();
});
dialog.addEventListener("close", () => byId("open-sign-in").focus());
byId("open-sign-in").addEventListener("click", () => dialog.showModal());
addEventListener("storage", leaveIfSignedOut);
// Back can bring a page out of the browser's cache with its scripts still running.
addEventListener("pageshow", leaveIfSignedOut);
