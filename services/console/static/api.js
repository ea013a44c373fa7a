// Calls to the HTTP API.

import { app, end, session } from "./session.js";

/** path`queries/${name}` keeps each value within its segment. */
export const path = (fixed, ...values) => String.raw({ raw: fixed }, ...values.map(encodeURIComponent));

// Events hold 64-bit integers, which a JavaScript number would round.
const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;

/** A body that is text is sent as it is. A failure has the reply's `status`, and for EPL `line` and `column`. */
export async function call(method, route, { body, query, headers, key = session.value?.key } = {}) {
  const parameters = Object.entries({ app: app.value, ...query }).filter(([, value]) => value != null);
  let reply, text;
  try {
    reply = await fetch(`v1/${route}?${new URLSearchParams(parameters)}`, {
      method,
      cache: "no-store",
      headers: {
        Authorization: `Bearer ${key}`,
        ...(body != null && { "Content-Type": "application/json" }),
        ...headers,
      },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    text = await reply.text();
  } catch {
    throw new Error("The gateway does not answer.");
  }
  if (!reply.headers.get("Content-Type")?.includes("json")) {
    throw new Error(`The reply is not the gateway's: ${reply.status} ${reply.statusText}`);
  }
  const value = JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);
  if (reply.ok) return { value, size: text.length, headers: reply.headers };
  const failure = Object.assign(new Error(), value, { status: reply.status });
  if (reply.status === 401 && key === session.value?.key) end(failure);
  throw failure;
}

export const get = async (route, query) => (await call("GET", route, { query })).value;
export const send = async (method, route, body, query) => (await call(method, route, { body, query })).value;
