// The API key, which is kept only for the tab's lifetime.

export const key = () => sessionStorage.getItem("key");

export const hasKey = () => Boolean(key());

export const authorization = () => (hasKey() ? { Authorization: `Bearer ${key()}` } : {});

let asking = null;
let declined = false; // The page keeps calling the service, and must not keep asking.

export function allowAsking() {
  declined = false;
}

// Whether there is another to try. Calls that are refused together share one dialog.
export function askForKey(refused) {
  if (refused !== key()) return true; // It was given while that call was on its way.
  if (declined) return false;
  const [dialog, input, hint] = ["key-dialog", "key", "key-hint"].map((id) => document.getElementById(id));
  asking ??= new Promise((resolve) => {
    const reason = hasKey() ? "That key is wrong." : "This service needs its key.";
    hint.textContent = `${reason} The command “rbfcast key” prints it on the server.`;
    input.value = dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      declined = !dialog.returnValue;
      if (dialog.returnValue) sessionStorage.setItem("key", input.value.trim());
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}
