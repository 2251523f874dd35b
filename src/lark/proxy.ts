import type { Agent } from "node:http";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";

const agents = new Map<string, Agent>();

/** The agent that HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY ask for, if any. A socket follows its HTTP twin. */
export function proxyAgentFor(url: string): Agent | undefined {
  const proxy = getProxyForUrl(url.replace(/^ws/, "http"));
  if (!proxy) return undefined;
  const agent = agents.get(proxy) ?? new HttpsProxyAgent(proxy, { keepAlive: true });
  agents.set(proxy, agent);
  return agent;
}
