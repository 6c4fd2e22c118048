// Calls to the service, with every failure in plain words.
import { $ } from "./dom.js";

export class Refusal extends Error {}

const UNREACHABLE = "The service cannot be reached. Check that it is running, then try again.";
const BROKEN = "The service could not answer. Try again, and if that fails, tell whoever runs it.";
const BY_STATUS = {
  401: "This service needs its API key. Enter it above.",
  408: "The file took too long to send. Try again.",
  413: "The file is too large for the service. Export fewer frames, or a smaller picture.",
  503: "The service is busy. Try again in a moment.",
};
const FIELD_NAMES = { mask_label: "the lesion's label in the mask", spacing: "the pixel size", clinical: "a clinical value" };

function plainly(detail) {
  const text = detail
    .replace(/`(\w+)`/g, (_, field) => FIELD_NAMES[field] ?? field.replaceAll("_", " "))
    .replaceAll("`", "")
    .replace(/^it\b/, "the file");
  return `${text[0].toUpperCase()}${text.slice(1)}`.replace(/\.?$/, ".");
}

async function call(path, body, signal) {
  const headers = { "X-API-Key": $("key").value.trim() };
  if (/[^ -~]/.test(headers["X-API-Key"])) throw new Refusal(BY_STATUS[401]);
  let response, content;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", body, headers, signal });
    content = await response.blob();
  } catch {
    signal?.throwIfAborted();
    throw new Refusal(UNREACHABLE);
  }
  if (response.status === 401) $("unlock").hidden = false;
  if (response.ok) return { content, headers: response.headers };
  const detail = response.status === 422 && (await parsed(content.text())).detail;
  throw Object.assign(new Refusal(detail ? plainly(detail) : (BY_STATUS[response.status] ?? BROKEN)), { detail });
}

async function parsed(text) {
  try {
    return JSON.parse((await text) ?? "");
  } catch {
    throw new Refusal(BROKEN);
  }
}

export async function getJson(path, body, signal) {
  const answer = await parsed((await call(path, body, signal)).content.text());
  signal?.throwIfAborted();
  return answer;
}

export async function getPicture(path, header, body, signal) {
  const { content, headers } = await call(path, body, signal);
  const reader = new FileReader();
  reader.readAsDataURL(content);
  await new Promise((resolve) => (reader.onloadend = resolve));
  const details = await parsed(headers.get(header));
  signal?.throwIfAborted();
  return { ...details, url: reader.result };
}

export function form(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value != null && value !== "") body.append(name, value);
  return body;
}
