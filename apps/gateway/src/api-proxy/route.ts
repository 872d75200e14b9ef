import { homeNamespace } from '@ebbtide/sdk';

export interface Route {
  /** The hosting key of the cluster that the path names. Undefined for a bare Kubernetes path. */
  clusterKey: string | undefined;
  /** What the API server is asked. */
  path: string;
}

const KUBERNETES_ROOTS = /^\/(clusters|api|apis|version|openapi)(\/|\?|$)/;

/** Kubernetes has nothing under `/v1/` or `/xrpc/`. Its other paths, such as `/healthz`, are its own when they come with a token. */
export function isForFront(url: string, authorization: string | undefined): boolean {
  return KUBERNETES_ROOTS.test(url) || (authorization !== undefined && !/^\/(v1|xrpc)\//.test(url));
}

/** Undefined if the path can name no cluster. */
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
