"use strict";

// Forms draw their dates in this zone.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax`;

const timeFormat = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});

function showLocalTimes() {
  for (const time of document.querySelectorAll("time[datetime]")) {
    time.textContent = timeFormat.format(new Date(time.dateTime));
    time.title = time.dateTime;
  }
}

// An element with data-live="MILLISECONDS" and an id follows the server's version of the same page.
const lastSeen = new Map();

async function refreshLiveParts() {
  const version = document.querySelector("[data-version]")?.dataset.version ?? "";
  const answer = await fetch(location.href, { headers: { "X-Live-Version": version } });
  if (answer.status !== 200 || answer.redirected) return;
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || lastSeen.get(part.id) === fresh.outerHTML) continue;
    lastSeen.set(part.id, fresh.outerHTML);
    swap(part, fresh);
  }
  showLocalTimes();
  window.drawFigures?.();
}

function swap(part, fresh) {
  const focusable = "a, button, summary, [tabindex]";
  const focused = [...part.querySelectorAll(focusable)].indexOf(document.activeElement);
  const scrolled = [...part.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  part.replaceWith(fresh);
  fresh.querySelectorAll(focusable)[focused]?.focus({ preventScroll: true });
  fresh.querySelectorAll(".scroll").forEach((box, index) => { box.scrollLeft = scrolled[index] ?? 0; });
}

function followLiveParts() {
  const pauses = [...document.querySelectorAll("[data-live]")].map((part) => Number(part.dataset.live));
  if (!pauses.length) return;
  setTimeout(async () => {
    if (!document.hidden) await refreshLiveParts().catch(() => {}); // the next try may find the network back
    followLiveParts();
  }, Math.min(...pauses));
}

// A form with data-upload is sent from here, since a plain form shows no progress.
function upload(form) {
  const [bar, status, button] = ["progress", "[role=status]", "button"].map((part) => form.querySelector(part));
  const fail = (message) => {
    status.textContent = message;
    status.className = "notice error";
    bar.hidden = true;
    button.disabled = false;
  };
  const files = [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files]);
  const limit = Number(form.dataset.upload);
  if (limit && files.reduce((sum, file) => sum + file.size, 0) > limit) {
    return fail(`This is larger than the limit of ${Math.round(limit / 2 ** 20)} MiB. Compress it, or use Parquet.`);
  }

  const request = new XMLHttpRequest();
  request.open("POST", form.action);
  request.setRequestHeader("Accept", "application/json");
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => {
    bar.value = loaded / total;
    status.textContent = `Uploading: ${(loaded / 1e6).toFixed(1)} of ${(total / 1e6).toFixed(1)} MB`;
  };
  request.onerror = () => fail("The connection broke off. Check your submissions, then try again.");
  request.onload = () => {
    if (request.response?.location) location.assign(request.response.location);
    else fail(request.response?.message ?? `The server answered with status ${request.status}.`);
  };
  status.className = "hint";
  bar.hidden = false;
  button.disabled = true;
  request.send(new FormData(form));
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  else if ("upload" in form.dataset) {
    event.preventDefault();
    upload(form);
  }
});

document.addEventListener("focusin", ({ target }) => target.matches("input[readonly]") && target.select());

showLocalTimes();
followLiveParts();
