import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { expect } from '@jest/globals';
import { homeNamespace, LABELS } from '@ebbtide/sdk';
import { INGRESS_PORTS, NAMESPACE, type Installed } from '@ebbtide/testbed';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import type { IngressPorts } from './ingress';
import { Installation, postOf } from './installation';
import { eventually, ROOT, sh, start } from './shell';

export const CHART = join(ROOT, 'charts/ebbtide');

/** The chart in a hosting cluster, used through kubectl and helm alone, so that any cluster will do. */
export class Hosted extends Installation {
  readonly runtime = 'kubernetes';
  readonly account;
  readonly appPassword;

  private constructor(
    readonly installed: Installed,
    path: string,
  ) {
    const { url, token, caFile, kubeconfig, values, account } = installed;
    super(dirname(values), {
      PATH: path,
      EBB_URL: url,
      EBB_TOKEN: token,
      EBB_CA_FILE: caFile,
      EBB_HOST_KUBECONFIG: kubeconfig,
    });
    this.account = account;
    this.appPassword = installed.appPassword;
  }

  static async open() {
    const { kubectl } = await ensureStackPrograms();
    const installed: Installed = JSON.parse(process.env['E2E_INSTALLED']!);
    const path = [
      join(installed.source, 'bin'),
      dirname(kubectl),
      dirname(installed.helm),
      process.env['PATH'],
    ];
    return new Hosted(installed, path.join(':'));
  }

  get ingressPorts(): IngressPorts {
    const { address: host, caFile } = this.installed;
    const { httpPort: http, httpsPort: https } = INGRESS_PORTS;
    return { host, http, https, ca: readFileSync(caFile, 'utf8') };
  }

  /** kubectl, in the chart's namespace. */
  system(...args: string[]) {
    return this.hosting('-n', NAMESPACE, ...args);
  }

  home(...args: string[]) {
    return this.hosting('-n', homeNamespace(this.account), ...args);
  }

  helm(...args: string[]) {
    return sh('helm', [`--kubeconfig=${this.installed.kubeconfig}`, '-n', NAMESPACE, ...args], {
      env: this.env,
    });
  }

  /** Those that are not ending. */
  async pods(component: string): Promise<any[]> {
    const { items } = await this.hostingJson(
      'pods',
      '-n',
      NAMESPACE,
      '-l',
      `app.kubernetes.io/component=${component}`,
    );
    return items.filter(({ metadata }: any) => !metadata.deletionTimestamp);
  }

  /** The name of the pod that holds a service's Lease. */
  async leader(service: string): Promise<string> {
    return (await this.hostingJson('lease', '-n', NAMESPACE, `ebbtide-${service}`)).spec.holderIdentity.split(
      '_',
    )[0];
  }

  /** Runs a module in one of our pods, with that pod's keys and network. Returns what it prints. */
  inPod(pod: string, code: string) {
    return this.system('exec', pod, '--', 'node', '--input-type=module', '--eval', code);
  }

  /** Runs a shell script in the container of the trial's bidder. */
  inBidder(script: string, input?: Buffer) {
    const cluster = [`--kubeconfig=${this.installed.kubeconfig}`, '-n', NAMESPACE];
    const exec = ['exec', '-i', 'ebbtide-trial-0', '-c', 'bidder', '--', 'sh', '-c', script];
    return sh('kubectl', [...cluster, ...exec], { env: this.env, input });
  }

  /**
   * Ends a service's process with no shutdown. A container's first process takes no SIGKILL from inside, and deleting
   * the pod would send SIGTERM first, so Node's debugger tells the process to exit.
   */
  async crashService(pod: string) {
    // The kubelet may remove the dead container, and with it the exit code, so every status is read.
    const watch = start(
      'kubectl',
      [
        `--kubeconfig=${this.installed.kubeconfig}`,
        '-n',
        NAMESPACE,
        'get',
        'pod',
        pod,
        '--watch',
        '-o',
        'jsonpath={.status.containerStatuses[0]}{"\\n"}',
      ],
      { env: this.env },
    );
    const statuses = () =>
      watch.output.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    const code = `process.kill(1, 'SIGUSR1');
      let listed;
      while (!(listed = await fetch('http://127.0.0.1:9229/json/list').catch(() => undefined)));
      const socket = new WebSocket((await listed.json())[0].webSocketDebuggerUrl);
      // Node would not exit while a debugger is attached.
      const params = { expression: "setTimeout(() => (process.getBuiltinModule('inspector').close(), process.reallyExit(99)))" };
      socket.onopen = () => socket.send(JSON.stringify({ id: 1, method: 'Runtime.evaluate', params }));`;
    try {
      await eventually(() => expect(statuses()[0]?.state).toHaveProperty('running'));
      const [before] = statuses();
      // The command ends with its container.
      const said = await this.inPod(pod, code).catch(String);
      await eventually(() => {
        const exit = statuses()
          .flatMap(({ state, lastState }) => [state.terminated, lastState.terminated])
          .find((each) => each?.containerID === before.containerID);
        const restarts = statuses().at(-1).restartCount - before.restartCount;
        if (exit?.exitCode !== 99 || restarts !== 1)
          throw new Error(`${pod} did not exit with 99 and restart once.\n${said}\n${watch.output.stdout}`);
      });
    } finally {
      await watch.stop();
    }
  }

  /** What a pod's own port for operations answers. */
  async ops(pod: string, path: string) {
    const code = `const r = await fetch('http://127.0.0.1:9090${path}'); console.log(JSON.stringify([r.status, await r.text()]))`;
    const [status, body] = JSON.parse(await this.inPod(pod, code));
    return { status: status as number, body: body as string };
  }

  /** That from which we call the hosting cluster. */
  async addressInHostingNetwork() {
    const socket = connect(Number(new URL(this.installed.url).port), this.installed.address);
    await once(socket, 'connect');
    const { localAddress } = socket;
    socket.destroy();
    return localAddress!;
  }

  async callPds(nsid: string, body: object, token?: string) {
    const call = `fetch('http://127.0.0.1:2583/xrpc/${nsid}', ${JSON.stringify(postOf(body, token))})`;
    const code = `const r = await ${call}, text = await r.text(); if (!r.ok) throw text; console.log(text || '""')`;
    return JSON.parse(await this.inPod('ebbtide-trial-0', code));
  }

  async guests() {
    const script =
      'for g in /guests/*/; do if read pid _ <$g/init.pid && kill -0 $pid; then tr -d "\\n" <$g/guest.json; echo; fi; done 2>/dev/null';
    const listed = await this.system('exec', 'ebbtide-trial-0', '-c', 'bidder', '--', 'sh', '-c', script);
    return listed.split('\n').flatMap((line) => (line ? JSON.parse(line).notes : []));
  }

  /** Those that are ending too. */
  async podsOf(id: string, purpose = 'control-plane'): Promise<any[]> {
    return JSON.parse(
      await this.home(
        'get',
        'pods',
        '-o',
        'json',
        '-l',
        `${LABELS.clusterId}=${id},${LABELS.purpose}=${purpose}`,
      ),
    ).items;
  }

  async programsOf(id: string) {
    return (await this.podsOf(id))
      .flatMap(({ status }) => [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])])
      .filter(({ state }) => state.running)
      .map(({ name, containerID }) => ({ program: name as string, run: containerID }));
  }

  /** A container's first process takes no SIGKILL from inside. */
  async crash(id: string, program: string) {
    const [{ metadata }] = await this.podsOf(id);
    const image = `--image=${this.installed.registry}/trial:${this.installed.tag}`;
    await this.home(
      'debug',
      metadata.name,
      image,
      `--target=${program}`,
      '--profile=restricted',
      '--',
      'kill',
      '-ABRT',
      '1',
    );
    return 'ended with status 2';
  }

  async fileOf(id: string, name: string) {
    return atob(JSON.parse(await this.home('get', 'secret', `control-plane-${id}`, '-o', 'json')).data[name]);
  }

  async placesOf(id: string) {
    const folders = `import { globSync } from 'node:fs'; for (const path of globSync('/data/*/${id}')) console.log(path.split('/')[2])`;
    const [objects, archived] = await Promise.all([
      this.home('get', 'deployments,replicasets,pods', '-l', `${LABELS.clusterId}=${id}`, '-o', 'name'),
      this.inPod('ebbtide-archive-0', folders),
    ]);
    return (objects + archived).split('\n').filter(Boolean);
  }

  followLog(name: string) {
    const since = Date.now();
    return async () =>
      (await this.system('logs', '--tail=-1', '-l', `app.kubernetes.io/component=${name}`))
        .split('\n')
        .filter((line) => line && JSON.parse(line).time >= since)
        .join('\n');
  }

  untilAllReady(component: string, count: number) {
    return eventually(async () => {
      const ready = (await this.pods(component)).map(({ status }) => status.containerStatuses?.[0].ready);
      expect(ready).toEqual(Array(count).fill(true));
    }, 180_000);
  }
}
