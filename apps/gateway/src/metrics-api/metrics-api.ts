import type { IncomingMessage } from 'node:http';
import { KeyedMutex } from '@ebbtide/concurrency';
import { KubeError } from '@ebbtide/controller-kit';
import { METRICS_API } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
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
export class MetricsApi {
  private readonly mutex = new KeyedMutex();

  constructor(private readonly usage: ResourceUsage) {}

  readonly answer = async (
    clusterId: string,
    { url = '', method, socket }: IncomingMessage,
  ): Promise<object> => {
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
  };
}

/** The HTTP status for an error of `MetricsApi.answer`. */
export function statusCodeOf(error: unknown): number {
  return error instanceof KubeError ? error.status : 503;
}
