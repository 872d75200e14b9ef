import type { IncomingMessage } from 'node:http';
import { KeyedMutex } from '@ebbtide/concurrency';
import { KubeError } from '@ebbtide/controller-kit';
import { InstallationKeys, ListenerCertificate } from '@ebbtide/keys';
import { messageOf } from '@ebbtide/sdk';
import { METRICS_API } from '@ebbtide/tenant-objects';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { CallbackServer } from '../callbacks/callback-server';
import { ResourceUsage } from './usage';

const groupVersion = `${METRICS_API.group}/${METRICS_API.version}`;
const ROUTE = new RegExp(
  `^/apis/${groupVersion}(?:/namespaces/([-a-z0-9]+))?/(nodes|pods)(?:/([-a-z0-9.]+))?/?$`,
);
const KINDS = { nodes: 'NodeMetrics', pods: 'PodMetrics' };
const RESOURCES = {
  kind: 'APIResourceList',
  apiVersion: 'v1',
  groupVersion,
  resources: Object.entries(KINDS).map(([name, kind]) => ({
    name,
    singularName: '',
    namespaced: name === 'pods',
    kind,
    verbs: ['get', 'list'],
  })),
};

/**
 * Serves each cluster's `metrics.k8s.io` as an aggregated API, so that no node has to run metrics-server. Only the
 * cluster's own API server can reach it, and that has already authorized each request.
 */
@Injectable()
export class MetricsApi implements OnModuleInit {
  private readonly mutex = new KeyedMutex();

  readonly server = new CallbackServer((clusterId, request, response) => {
    const send = (code: number, body: object): void =>
      void response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    this.answer(clusterId, request).then(
      (body) => send(200, body),
      (error: unknown) => {
        const code = error instanceof KubeError ? error.status : 503;
        const reason = { 400: 'BadRequest', 404: 'NotFound', 405: 'MethodNotAllowed' }[code];
        send(code, {
          kind: 'Status',
          apiVersion: 'v1',
          status: 'Failure',
          code,
          reason,
          message: messageOf(error),
        });
      },
    );
  });

  constructor(
    private readonly keys: InstallationKeys,
    private readonly usage: ResourceUsage,
  ) {}

  onModuleInit(): Promise<void> {
    return this.server.useTls(new ListenerCertificate(this.keys.egressCa, METRICS_API.host));
  }

  private async answer(clusterId: string, { url = '', method, socket }: IncomingMessage): Promise<object> {
    const { pathname, searchParams } = new URL(url, 'https://metrics');
    if (method !== 'GET' || ['true', '1'].includes(searchParams.get('watch') ?? ''))
      throw new KubeError(pathname, { code: 405, message: 'metrics can only be read and listed' });
    if (pathname.replace(/\/$/, '') === `/apis/${groupVersion}`) return RESOURCES;
    const [, namespace, plural, name] = ROUTE.exec(pathname) ?? [];
    if (plural !== 'pods' && (plural !== 'nodes' || namespace))
      throw new KubeError(pathname, { code: 404, message: 'no such resource' });
    const selection = {
      namespace,
      labelSelector: searchParams.get('labelSelector') ?? undefined,
      fieldSelector: name ? `metadata.name=${name}` : (searchParams.get('fieldSelector') ?? undefined),
    };
    // Each cluster's requests run one at a time, because a list of pods can be large.
    const items = await this.mutex.run(clusterId, () => {
      if (socket.destroyed) throw new Error('The caller has gone.');
      return plural === 'pods'
        ? this.usage.ofPods(clusterId, selection)
        : this.usage.ofNodes(clusterId, selection);
    });
    if (!name) return { kind: `${KINDS[plural]}List`, apiVersion: groupVersion, metadata: {}, items };
    if (!items[0]) throw new KubeError(`${plural}/${name}`, { code: 404, message: 'it has no metrics yet' });
    return { kind: KINDS[plural], apiVersion: groupVersion, ...items[0] };
  }
}
