import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse, stringify } from 'yaml';

/** How to reach one API server. Certificates and keys are PEM. */
export interface KubeAccess {
  server: string;
  ca?: string;
  cert?: string;
  key?: string;
  token?: string;
  /** Read again as the token in it is replaced. */
  tokenFile?: string;
  /** The name that the server's certificate must carry, if not the host of `server`. */
  serverName?: string;
}

type Fields = Record<string, string | undefined>;

interface Kubeconfig {
  'current-context'?: string;
  contexts?: { name: string; context: Fields }[];
  clusters?: { name: string; cluster: Fields }[];
  users?: { name: string; user: Fields }[];
}

export function renderKubeconfig(name: string, { server, ca, cert, key, token }: KubeAccess): string {
  const base64 = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(ca) } }],
    users: [
      { name, user: { token, 'client-certificate-data': base64(cert), 'client-key-data': base64(key) } },
    ],
  };
  // kubectl reads YAML 1.1, in which a cluster named `no` would be a boolean.
  return stringify(config, { lineWidth: 0, version: '1.1' });
}

/** Reads the current context. It takes a token or a client certificate, and runs no credential plug-in. */
export function loadKubeconfig(path: string): KubeAccess {
  const config = (parse(readFileSync(path, 'utf8'), { prettyErrors: false }) ?? {}) as Kubeconfig;
  const context = config.contexts?.find(({ name }) => name === config['current-context'])?.context;
  const cluster = config.clusters?.find(({ name }) => name === context?.['cluster'])?.cluster;
  const user = config.users?.find(({ name }) => name === context?.['user'])?.user ?? {};
  if (!cluster?.['server']) throw new Error('it has no current context with a server');
  const pem = (fields: Fields, name: string): string | undefined => {
    const [data, file] = [fields[`${name}-data`], fields[name]];
    if (data) return Buffer.from(data, 'base64').toString();
    return file && readFileSync(resolve(dirname(path), file), 'utf8');
  };
  return {
    server: cluster['server'].replace(/\/+$/, ''),
    ca: pem(cluster, 'certificate-authority'),
    cert: pem(user, 'client-certificate'),
    key: pem(user, 'client-key'),
    token: user['token'],
    tokenFile: user['tokenFile'] && resolve(dirname(path), user['tokenFile']),
    serverName: cluster['tls-server-name'],
  };
}
