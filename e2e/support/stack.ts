import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { KubeClient, loadKubeconfig, Nodes } from '@ebbtide/controller-kit';
import { readRecord, StackFolder, StackNetwork } from '@ebbtide/local-stack';
import { PinnedProcess, signalIfRunning } from '@ebbtide/processes';
import { Bus } from '@ebbtide/sdk';
import { processesOf } from './control-plane';
import { Installation, postOf } from './installation';
import { eventually, ROOT, sh } from './shell';

export const EBB = join(ROOT, 'bin/ebb');

/** A running stack, used as a user would use it: through `ebb local env`. */
export class Stack extends Installation {
  readonly runtime = 'process';
  readonly folder;
  readonly record: ReturnType<typeof readRecord>;
  readonly network;
  readonly account;
  readonly appPassword;

  /** `home` is the stack that has the account, if this one has none. */
  protected constructor(dir: string, env: Record<string, string>, home?: Stack) {
    super(dir, env);
    this.folder = new StackFolder(dir);
    this.record = readRecord(this.folder);
    this.network = new StackNetwork(this.record.block);
    const { did, appPassword } = (home ?? this).record.accounts['local']!;
    this.account = did;
    this.appPassword = appPassword;
  }

  static async open(dir = process.env['E2E_STACK_DIR']!) {
    const printed = await sh('sh', ['-c', 'eval "$("$0" local env --dir "$1")" && env -0', EBB, dir]);
    const env = Object.fromEntries(
      printed
        .split('\0')
        .filter(Boolean)
        .map((entry) => entry.split(/=(.*)/s).slice(0, 2)),
    );
    return new Stack(dir, env);
  }

  async addressInHostingNetwork() {
    return this.network.bridgeAddress;
  }

  async callPds(nsid: string, body: object, token?: string) {
    const response = await fetch(`http://${this.network.address('pds')}/xrpc/${nsid}`, postOf(body, token));
    const answer = await response.text();
    if (!response.ok) throw new Error(`${nsid}: ${answer}`);
    return answer && JSON.parse(answer);
  }

  guests() {
    return this.ebbJson('local', 'guests');
  }

  async programsOf(id: string) {
    return processesOf({ id }).map(({ program, pid }) => ({ program, run: pid }));
  }

  async crash(id: string, name: string) {
    process.kill(processesOf({ id }).find(({ program }) => program === name)!.pid, 'SIGKILL');
    return 'was killed by SIGKILL';
  }

  async fileOf(id: string, name: string) {
    return readFileSync(this.folder.data('gateway/control-planes', id, name), 'utf8');
  }

  async placesOf(id: string) {
    const root = this.folder.data('gateway');
    return readdirSync(root).filter((folder) => existsSync(`${root}/${folder}/${id}`));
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
      const metrics = await (await fetch(`http://${this.network.address(`${name}-ops`)}/metrics`)).text();
      if (!/^ebbtide_leader\S* 1$/m.test(metrics)) throw new Error(`${name} does not lead yet.`);
    });
  }

  /** Does the work while processes of the stack stand still. */
  async whileStopped(names: string[], work: () => Promise<unknown>) {
    const processes = names.map((name) => new PinnedProcess(this.folder.daemon(name).pid()!));
    for (const each of processes) signalIfRunning(each.pid(), 'SIGSTOP');
    try {
      await work();
    } finally {
      for (const each of processes) each.signal('SIGCONT');
    }
  }

  followLog(name: string) {
    const read = () => readFileSync(this.folder.log(name), 'utf8');
    const { length } = read();
    return () => read().slice(length);
  }

  /** The environment for another gateway, which runs the cluster with this name, on its own ports and state. */
  secondGateway(
    runs: string,
    { main, tunnel, egress }: Record<'main' | 'tunnel' | 'egress', number | undefined>,
  ) {
    return {
      ...this.environmentOf('gateway'),
      EBBTIDE_GUEST_LISTEN: undefined,
      EBBTIDE_GUEST_URL: undefined,
      EBBTIDE_OPS_LISTEN: undefined,
      EBBTIDE_CONSOLE_PORT: undefined,
      EBBTIDE_LB_SHARED_LISTEN: undefined,
      EBBTIDE_INGRESS_DOMAIN: undefined,
      EBBTIDE_INGRESS_LISTEN: undefined,
      EBBTIDE_INGRESS_TLS_LISTEN: undefined,
      EBBTIDE_INGRESS_CERT: undefined,
      EBBTIDE_INGRESS_KEY: undefined,
      EBBTIDE_JOIN: `${this.account}/${runs}`,
      EBBTIDE_LISTEN: `127.0.0.1:${main}`,
      EBBTIDE_TUNNEL_LISTEN: `127.0.0.1:${tunnel}`,
      EBBTIDE_EGRESS_LISTEN: `127.0.0.1:${egress}`,
    };
  }

  /** The environment with which the stack starts a process. */
  environmentOf(name: string): Record<string, string> {
    return JSON.parse(readFileSync(join(this.folder.specs('user'), `${name}.json`), 'utf8')).env;
  }
}

/** Says at once what the controller manager would say of a silent node after fifty seconds. */
export async function markSilent({ stack, id }: { stack: Stack; id: string }, name: string) {
  const api = new KubeClient(
    loadKubeconfig(stack.folder.data('gateway/control-planes', id, 'controller-manager.kubeconfig')),
  );
  const ready = { type: 'Ready', status: 'Unknown', lastTransitionTime: new Date(0).toISOString() };
  await api.patch(Nodes, { name }, { status: { conditions: [ready] } }, 'status');
  api.close();
}
