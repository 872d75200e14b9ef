import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { GatewayClient } from '@ebbtide/sdk';
import { sh, start, type Options } from './shell';

export function postOf(body: object, token?: string) {
  const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
  return { method: 'POST', headers, body: JSON.stringify(body) };
}

/** A running Ebbtide, in either runtime. What differs between the two is abstract. */
export abstract class Installation {
  abstract readonly runtime: 'process' | 'kubernetes';
  abstract readonly account: string;
  readonly env: Record<string, string>;
  readonly ca;
  readonly api;

  /** `env` signs `ebb` in, and has it on PATH with kubectl and helm. */
  constructor(
    readonly dir: string,
    env: Record<string, string>,
  ) {
    this.env = {
      ...env,
      EBB_CONFIG: join(dir, 'installations.json'),
      KUBECACHEDIR: join(dir, 'kube-cache'),
      HELM_CACHE_HOME: join(dir, 'helm-cache'),
    };
    this.ca = readFileSync(env['EBB_CA_FILE']!, 'utf8');
    this.api = new GatewayClient({ url: env['EBB_URL']!, token: env['EBB_TOKEN'], ca: this.ca });
  }

  /** Of `account`, who is the operator. */
  abstract readonly appPassword: string;

  /** One of this machine's own, which the services and the control planes could reach, and may not call. */
  abstract addressInHostingNetwork(): Promise<string>;

  /** Calls a procedure of the installation's own PDS. */
  abstract callPds(nsid: string, body: object, token?: string): Promise<any>;

  /** Those that really run, whatever any claim says. */
  abstract guests(): Promise<{ role: string }[]>;

  /** The programs of a cluster's control plane that run now, each with what tells this run of it from the next. */
  abstract programsOf(clusterId: string): Promise<{ program: string; run: unknown }[]>;

  /** Ends one of them abruptly, and returns how its end is told. */
  abstract crash(clusterId: string, program: string): Promise<string>;

  abstract fileOf(clusterId: string, name: string): Promise<string>;

  /** Where the runtime keeps anything of a cluster, outside the hosting cluster's Secrets. */
  abstract placesOf(clusterId: string): Promise<string[]>;

  /** Returns a way to read what a service has logged from now on. */
  abstract followLog(name: string): () => string | Promise<string>;

  ebb(...args: string[]) {
    return sh('ebb', args, { env: this.env });
  }

  tryEbb(args: string[], env: Options['env'] = {}) {
    return start('ebb', args, { env: { ...this.env, ...env } }).done;
  }

  async ebbJson(...args: string[]) {
    return JSON.parse(await this.ebb(...args, '-o', 'json'));
  }

  /** kubectl, as the operator of the hosting cluster. */
  hosting(...args: string[]) {
    return sh('kubectl', ['--kubeconfig', this.env['EBB_HOST_KUBECONFIG']!, ...args], { env: this.env });
  }

  async hostingJson(...args: string[]) {
    return JSON.parse(await this.hosting('get', ...args, '-o', 'json'));
  }

  applyToHosting(...items: object[]) {
    return this.feedHosting({ apiVersion: 'v1', kind: 'List', items }, 'apply');
  }

  /** Rejects if the hosting cluster would refuse the object. */
  tryInHosting(object: object) {
    return this.feedHosting(object, 'create', '--dry-run=server');
  }

  private feedHosting(object: object, ...args: string[]) {
    return sh('kubectl', ['--kubeconfig', this.env['EBB_HOST_KUBECONFIG']!, ...args, '-f', '-'], {
      env: this.env,
      input: JSON.stringify(object),
    });
  }

  dropFinalizers(kind: string, { namespace, name }: { namespace: string; name: string }) {
    return this.hosting(
      'patch',
      kind,
      '-n',
      namespace,
      name,
      '--type=merge',
      '-p',
      '{"metadata":{"finalizers":[]}}',
    );
  }

  /** Takes an object away with no teardown, as a restore from an older backup would. */
  async removeByForce(kind: string, object: { namespace: string; name: string }) {
    await this.dropFinalizers(kind, object);
    await this.hosting('delete', kind, '-n', object.namespace, object.name, '--wait=false');
  }

  /** A request to the gateway, sent just as it is given. */
  async http(
    method: string,
    path: string,
    { token = this.env['EBB_TOKEN'], body = '', headers = {}, endless = false } = {},
  ) {
    const all = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
      ...headers,
    };
    const options = {
      host: new URL(this.env['EBB_URL']!).hostname,
      port: new URL(this.env['EBB_URL']!).port,
      method,
      path,
      headers: all,
      ca: this.ca,
      agent: false,
    };
    const response = await new Promise<any>((resolve, reject) =>
      request(options, resolve).on('error', reject).end(body),
    );
    const answer = endless ? (response.destroy(), '') : await text(response);
    return {
      status: response.statusCode as number,
      body: answer.startsWith('{') ? JSON.parse(answer) : answer,
    };
  }
}
