import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { text } from 'node:stream/consumers';
import {
  Deployments,
  Ingresses,
  KubeClient,
  PersistentVolumeClaims,
  Services,
} from '@ebbtide/controller-kit';
import { listGuests, LOOPBACK, readRecord, StackNetwork } from '@ebbtide/local-stack';
import { ANNOTATIONS, type Cluster, type UrlReport } from '@ebbtide/sdk';
import type { PodSpec } from 'kubernetes-types/core/v1';
import type { Rig } from '../control-plane/rig';
import { until } from '../until';
import { POD_PORT } from './servers';

/** A request for this path wakes nothing. */
export const NO_WAKE_PATH = '/health';
const metadata = { namespace: 'default', name: 'web' };
const labels = { app: 'web' };

export interface Answer {
  status: number | undefined;
  body: string;
}

/** A cluster with one Deployment, its Service and its Ingress. Its pod answers `ok`. */
export class Application {
  readonly ports: Record<'http' | 'https', number>;
  private readonly ca: string;

  private constructor(
    readonly rig: Rig,
    readonly name: string,
    readonly host: string,
  ) {
    const network = new StackNetwork(readRecord(rig.stack).block);
    this.ports = { http: network.port('ingress'), https: network.port('ingress-tls') };
    this.ca = readFileSync(rig.session.caFile, 'utf8');
  }

  /** Resolves when it has answered a request. */
  static async deploy(rig: Rig, name: string, pod: PodSpec, type = 'ClusterIP'): Promise<Application> {
    // With --idle-after, the gateway also has to record each request as use.
    await rig.create(name, '1h', { idleAfter: '1h', backups: { every: '0' } });
    const api = new KubeClient(await rig.access(name));
    await createObjects(api, pod, type).finally(() => api.close());
    const url = await urlOf(rig, name, 'Ingress');
    const application = new Application(rig, name, new URL(url).hostname);
    await until('the route', async () => (await application.get()).status !== 404, rig.signal);
    await application.ask();
    return application;
  }

  async loadBalancer(): Promise<{ host: string; port: number }> {
    const { hostname, port } = new URL(`tcp://${await urlOf(this.rig, this.name, 'Service')}`);
    return { host: hostname, port: Number(port) };
  }

  /** Without an agent, the request has a new HTTPS connection. With one, it uses the agent's plain connections. */
  async get(agent?: http.Agent, host = this.host, path = '/'): Promise<Answer> {
    const options = { host: LOOPBACK, path, headers: { host }, signal: this.rig.signal };
    const request = agent
      ? http.get({ ...options, port: this.ports.http, agent })
      : https.get({ ...options, port: this.ports.https, agent: false, servername: host, ca: this.ca });
    const [response] = (await once(request, 'response')) as [http.IncomingMessage];
    return { status: response.statusCode, body: await text(response) };
  }

  /** Fails unless the pod answers. */
  async ask(agent?: http.Agent): Promise<void> {
    const { status, body } = await this.get(agent);
    if (status !== 200 || body !== 'ok') throw new Error(`${this.name} answered ${String(status)}: ${body}`);
  }

  /** Resolves when the cluster has no process left, and the stack no guest. */
  async hibernate(): Promise<Cluster> {
    await this.rig.gateway.sleepCluster(this.name);
    const cluster = await this.rig.asleep(this.name);
    await until('the guests to end', () => listGuests(this.rig.stack).length === 0, this.rig.signal, 100);
    return cluster;
  }
}

async function createObjects(api: KubeClient, pod: PodSpec, type: string): Promise<void> {
  for (const { persistentVolumeClaim } of pod.volumes ?? [])
    if (persistentVolumeClaim)
      await api.create(PersistentVolumeClaims, {
        metadata: { ...metadata, name: persistentVolumeClaim.claimName },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      });
  await api.create(Deployments, {
    metadata,
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  });
  await api.create(Services, { metadata, spec: { type, selector: labels, ports: [{ port: POD_PORT }] } });
  await api.create(Ingresses, {
    metadata: { ...metadata, annotations: { [ANNOTATIONS.noWakePaths]: NO_WAKE_PATH } },
    spec: { defaultBackend: { service: { name: metadata.name, port: { number: POD_PORT } } } },
  });
}

async function urlOf(rig: Rig, name: string, kind: UrlReport['kind']): Promise<string> {
  let url: string | undefined;
  const isListed = async (): Promise<boolean> =>
    (url = (await rig.gateway.listUrls(name)).find((each) => each.kind === kind)?.url) !== undefined;
  await until(`the address of the ${kind}`, isListed, rig.signal, 100);
  return url ?? '';
}
