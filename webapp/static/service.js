// What the service says of itself. It is read once, before anything is drawn.

import { call } from "./api.js";

export const service = {};

export async function readService(token) {
  const paths = ["/openapi.json", "/v1/models", "/health"];
  const replies = paths.map((path) => call(path, { key: token }));
  const [spec, models, health] = await Promise.all(replies);
  Object.assign(service, {
    spec,
    models: models.data,
    mode: health.auth,
    takesApplications: "/v1/access-requests" in spec.paths,
    contact: models.owner_contact,
    currency: models.currency,
  });
}

export const operationAt = (path) => service.spec.paths[path].post;

/** Whether its calls cost tokens. */
export const isMetered = ({ path }) =>
  "X-Tokens-Charged" in operationAt(path).responses[200].headers;

/** The longest that a call may wait and run. */
export function workMsOf({ id, path }) {
  const limits = operationAt(path)["x-limits"][id];
  const times = limits.filter(({ name }) => ["queue_ms", "timeout_ms"].includes(name));
  return times.reduce((sum, { value }) => sum + value, 0);
}
