import { homeNamespace } from '@ebbtide/sdk';

export interface Route {
  /** The `namespace/name` of the Cluster that the path names. Undefined for a plain Kubernetes path. */
  clusterKey: string | undefined;
  /** The path to request from the API server. */
  path: string;
}

const KUBERNETES_ROOTS = /^\/(clusters|api|apis|version|openapi)(\/|\?|$)/;

/**
 * Whether a request is for a tenant's API server. `/v1/` and `/xrpc/` always belong to the gateway. Other paths, such
 * as `/healthz`, go to the API server if the request has a token.
 */
export function isForApiProxy(url: string, authorization: string | undefined): boolean {
  return KUBERNETES_ROOTS.test(url) || (authorization !== undefined && !/^\/(v1|xrpc)\//.test(url));
}

/** Returns undefined if the path is malformed. */
export function parseRoute(url: string): Route | undefined {
  if (!url.startsWith('/')) return undefined;
  if (!url.startsWith('/clusters/')) return { clusterKey: undefined, path: url };
  const [, account, name, rest = ''] = /^\/clusters\/([^/?]+)\/([^/?]+)\/?(.*)$/.exec(url) ?? [];
  if (!account || !name) return undefined;
  try {
    return { clusterKey: `${homeNamespace(decodeURIComponent(account))}/${name}`, path: `/${rest}` };
  } catch {
    return undefined;
  }
}
