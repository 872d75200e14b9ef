import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { readRecord, StackFolder, StackNetwork } from '@ebbtide/local-stack';
import { Bus, GatewayClient } from '@ebbtide/sdk';
import { eventually, ROOT, sh, start, type Options } from './shell';

export const EBB = join(ROOT, 'bin/ebb');

/** A running stack, used as a user would use it: through `ebb local env`. */
export class Stack {
  readonly folder;
  readonly record;
  readonly network;
  readonly api;

  private constructor(
    readonly dir: string,
    readonly env: Record<string, string>,
  ) {
    this.folder = new StackFolder(dir);
    this.record = readRecord(this.folder);
    this.network = new StackNetwork(this.record.block);
    this.api = new GatewayClient({ url: env['EBB_URL']!, token: env['EBB_TOKEN'], ca: this.record.ca.cert });
  }

  static async open(dir = process.env['E2E_STACK_DIR']!) {
    const printed = await sh('sh', ['-c', 'eval "$("$0" local env --dir "$1")" && env -0', EBB, dir]);
    const env = Object.fromEntries(
      printed
        .split('\0')
        .filter(Boolean)
        .map((entry) => entry.split(/=(.*)/s).slice(0, 2)),
    );
    return new Stack(dir, {
      ...env,
      KUBECACHEDIR: join(dir, 'kube-cache'),
      HELM_CACHE_HOME: join(dir, 'helm-cache'),
    });
  }

  get account() {
    return this.record.accounts['local']!.did;
  }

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

  connectBus() {
    return Bus.connect({ url: `nats://${this.network.address('nats')}`, token: this.record.secrets.nats });
  }

  /** Kills a service, and waits until its successor serves. */
  async restart(name: 'node-market' | 'cloud-controller' | 'scaler' | 'secrets') {
    const killed = this.folder.daemon(name).pid()!;
    process.kill(killed, 'SIGKILL');
    await eventually(async () => {
      if ((this.folder.daemon(name).pid() ?? killed) === killed) throw new Error(`${name} is not back.`);
      await (await fetch(`http://${this.network.address(name)}/healthz`)).text();
    });
  }

  /** Does the work while processes of the stack stand still. */
  async whileStopped(names: string[], work: () => Promise<unknown>) {
    const pids = names.map((name) => this.folder.daemon(name).pid()!);
    for (const pid of pids) process.kill(pid, 'SIGSTOP');
    try {
      await work();
    } finally {
      for (const pid of pids) process.kill(pid, 'SIGCONT');
    }
  }

  /** Returns a way to read what a process has logged from now on. */
  followLog(name: string) {
    const read = () => readFileSync(this.folder.log(name), 'utf8');
    const { length } = read();
    return () => read().slice(length);
  }

  /** A request to the gateway, sent just as it is given. */
  async http(method: string, path: string, { token = this.env['EBB_TOKEN'], body = '', headers = {} } = {}) {
    const all = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
      ...headers,
    };
    const options = {
      host: '127.0.0.1',
      port: this.network.port('gateway'),
      method,
      path,
      headers: all,
      ca: this.record.ca.cert,
      agent: false,
    };
    const response = await new Promise<any>((resolve, reject) =>
      request(options, resolve).on('error', reject).end(body),
    );
    const answer = await text(response);
    return {
      status: response.statusCode as number,
      body: answer.startsWith('{') ? JSON.parse(answer) : answer,
    };
  }

  /** The environment with which the stack starts a process. */
  environmentOf(name: string): Record<string, string> {
    return JSON.parse(readFileSync(join(this.folder.specs('user'), `${name}.json`), 'utf8')).env;
  }
}
