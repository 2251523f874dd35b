/** `fetch` for what the configuration names by URL. Node's own takes no notice of the proxy variables. */
import { getProxyForUrl } from "proxy-from-env";
import type { Dispatcher } from "undici";

/** A proxy cannot reach this machine's own servers, and few people think to list them in NO_PROXY. */
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/;

const dispatchers = new Map<string, Dispatcher>();

export const fetchByProxy: typeof fetch = async (input, init) => {
  const url = new URL(input instanceof Request ? input.url : input);
  const proxy = LOOPBACK.test(url.hostname) ? "" : getProxyForUrl(url.href);
  if (!proxy) return fetch(input, init);
  const undici = await import("undici");
  const dispatcher = dispatchers.get(proxy) ?? new undici.ProxyAgent({ uri: proxy, proxyTunnel: false });
  dispatchers.set(proxy, dispatcher);
  // The library knows neither the Request nor the FormData of the copy of itself that Node ships.
  const request = new Request(input, init);
  const { method, headers, redirect } = request;
  const body = request.body && (await request.arrayBuffer());
  return undici.fetch(url, { method, headers: [...headers], body, redirect, signal: init?.signal, dispatcher });
};
