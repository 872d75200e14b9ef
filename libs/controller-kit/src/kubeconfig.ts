import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseYaml } from '@ebbtide/files';
// KubeConfig itself is not used. Importing it adds 13 MiB to a service of about 100, and it ignores `tokenFile`, which
// the chart's kubeconfig uses. This module has the library's readers and writers of entries, and adds no memory.
import * as entries from '@kubernetes/client-node/dist/config_types.js';
import { dump } from 'js-yaml';

/** How to reach one API server. Certificates and keys are PEM. */
export interface KubeAccess {
  server: string;
  ca?: string;
  cert?: string;
  key?: string;
  token?: string;
  /** This file is read again periodically, because the token in it is rotated. */
  tokenFile?: string;
  /** The name that the server's certificate must carry, if not the host of `server`. */
  serverName?: string;
}

interface Kubeconfig {
  'current-context'?: string;
  contexts?: unknown;
  clusters?: unknown;
  users?: { name: string; user?: { tokenFile?: string } }[];
}

const SKIP_INVALID = { onInvalidEntry: entries.ActionOnInvalid.FILTER };

export function renderKubeconfig(name: string, { server, ca, cert, key, token }: KubeAccess): string {
  const base64 = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [entries.exportCluster({ name, server, caData: base64(ca) } as entries.Cluster)],
    users: [entries.exportUser({ name, token, certData: base64(cert), keyData: base64(key) })],
  };
  // kubectl reads YAML 1.1, so `dump` has to quote a cluster name such as `no`, and does.
  return dump(config, { lineWidth: -1 });
}

/** Reads the current context. It supports tokens and client certificates, and runs no credential plug-in. */
export function loadKubeconfig(path: string): KubeAccess {
  const config = (parseYaml(readFileSync(path, 'utf8'))[0] ?? {}) as Kubeconfig;
  const context = named(config['current-context'], entries.newContexts(config.contexts, SKIP_INVALID));
  const cluster = named(context?.cluster, entries.newClusters(config.clusters, SKIP_INVALID));
  const user = named(context?.user, entries.newUsers(config.users, SKIP_INVALID));
  if (!cluster) throw new Error('it has no current context with a server');
  const tokenFile = named(context?.user, config.users)?.user?.tokenFile;
  const pem = (data?: string, file?: string): string | undefined => {
    if (data) return Buffer.from(data, 'base64').toString();
    return file ? readFileSync(resolve(dirname(path), file), 'utf8') : undefined;
  };
  return {
    server: cluster.server.replace(/\/+$/, ''),
    ca: pem(cluster.caData, cluster.caFile),
    cert: pem(user?.certData, user?.certFile),
    key: pem(user?.keyData, user?.keyFile),
    token: user?.token,
    tokenFile: tokenFile && resolve(dirname(path), tokenFile),
    serverName: cluster.tlsServerName,
  };
}

function named<T extends { name: string }>(name: string | undefined, list?: T[]): T | undefined {
  return list?.find((entry) => entry.name === name);
}
