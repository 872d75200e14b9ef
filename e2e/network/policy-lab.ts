import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { shellQuote } from '@ebbtide/processes';
import { inNetworkOf } from '@ebbtide/testbed';
import { expect } from '@jest/globals';
import { eventually, ROOT } from '../support/shell';
import { OUTSIDE, POD_ADDRESSES, PORTS } from './seeded-policies';

export interface Probe {
  /** The host that sends, by an address that it has. */
  from: string;
  /** The source that it gives its packets, if that is not `from`. */
  source?: string;
  /** Only for UDP. */
  sourcePort?: number;
  to: string;
  port: number;
  protocol: string;
  allowed: boolean;
  /** Probes that name the same connection share it. */
  connection?: string;
}

export const [METADATA, LINK_LOCAL_DNS, ISSUER] = ['169.254.169.254', '169.254.169.253', '203.0.113.8'];
const ON_EACH_NODE = ['10.127.255.53', '198.19.255.1', '10.126.0.1'];

export const slotOfPod = (address: string) => Number(address.split('.')[2]);
export const linkOf = (pod: string) => `veth${pod.split('.').slice(2).join('')}`;
/** Each pod has a Service of its own. */
export const serviceOf = (pod: string) => pod.replace('10.128.', '10.96.');

/** Two nodes, their pods and a host outside, each a network namespace that has no way out. */
export class PolicyLab {
  private readonly hosts = new Map<string, { pid: number; tell(asked: object): void; end(): void }>();
  private readonly printed = new Set<string>();
  private readonly lines = new EventEmitter();

  async start() {
    await Promise.all(
      ['10.127.0.1', '10.127.0.2', OUTSIDE, ...POD_ADDRESSES].map((name) => this.spawn(name)),
    );
    const pidOf = (name: string) => this.hosts.get(name)!.pid;
    await this.run(
      '10.127.0.1',
      `ip link add ebb-direct type veth peer name ebb-direct netns ${pidOf('10.127.0.2')}`,
    );
    for (const slot of [1, 2]) {
      const [node, other] = [`10.127.0.${slot}`, 3 - slot];
      await this.run(
        node,
        `ip link set lo up; echo 1 > /proc/sys/net/ipv4/ip_forward
${[node, ...ON_EACH_NODE].map((address) => `ip address add ${address}/32 dev lo`).join('\n')}
ip link set ebb-direct up; echo 0 > /proc/sys/net/ipv4/conf/all/rp_filter
ip route add 10.127.0.${other} dev ebb-direct src ${node}
ip route add 10.128.${other}.0/24 via 10.127.0.${other} src ${node}
ip route add 10.96.0.0/16 via 10.127.0.${other} src ${node}
ip link add eth0 type veth peer name node${slot} netns ${pidOf(OUTSIDE)}
ip address add 192.0.2.${slot} peer ${OUTSIDE} dev eth0; ip link set eth0 up; ip route add default via ${OUTSIDE}
nft 'table ip services { ${['prerouting', 'output']
          .map(
            (hook) =>
              `chain ${hook} { type nat hook ${hook} priority -100; ${POD_ADDRESSES.map((pod) => `ip daddr ${serviceOf(pod)} dnat to ${pod}; `).join('')}}; `,
          )
          .join('')}
chain postrouting { type nat hook postrouting priority 100; oifname "eth0" masquerade; ${POD_ADDRESSES.map((pod) => `ip saddr ${pod} ip daddr ${pod} masquerade; `).join('')}}; }'`,
      );
      await this.run(
        OUTSIDE,
        `ip address add ${OUTSIDE} peer 192.0.2.${slot} dev node${slot}; ip link set node${slot} up`,
      );
      for (const pod of POD_ADDRESSES.filter((each) => slotOfPod(each) === slot)) {
        const [link, router] = [linkOf(pod), `10.128.${slot}.1`];
        await this.run(
          node,
          `ip link add ${link} type veth peer name eth0 netns ${pidOf(pod)}
echo 0 > /proc/sys/net/ipv4/conf/${link}/rp_filter
ip address add ${router} peer ${pod} dev ${link}; ip link set ${link} up`,
        );
        await this.run(
          pod,
          `ip link set lo up; ip address add ${pod} peer ${router} dev eth0; ip link set eth0 up; ip route add default via ${router}`,
        );
        await this.ask(pod, { listen: pod, ports: PORTS });
      }
      for (const listen of [node, '10.127.255.53']) await this.ask(node, { listen, ports: PORTS });
    }
    const others = [METADATA, LINK_LOCAL_DNS, ISSUER];
    await this.run(
      OUTSIDE,
      `ip link set lo up\n${others.map((each) => `ip address add ${each}/32 dev lo`).join('\n')}`,
    );
    for (const listen of [OUTSIDE, ...others]) await this.ask(OUTSIDE, { listen, ports: PORTS });
  }

  stop() {
    for (const host of this.hosts.values()) host.end();
  }

  run(host: string, script: string) {
    return inNetworkOf(this.hosts.get(host)!.pid, script);
  }

  load(slot: number, nftables: string) {
    return this.run(`10.127.0.${slot}`, `printf %s ${shellQuote(nftables)} | nft -f -`);
  }

  /** Every allowed probe must be echoed, and by then no other may have arrived. */
  async expectProbes(probes: Probe[]) {
    const sent = probes.map((probe) => ({ ...probe, token: randomUUID() }));
    // Those that must fail go first, so that they have had the longest.
    for (const { from, source = from, to: host, token, connection = token, ...rest } of sent.toSorted(
      (a, b) => Number(a.allowed) - Number(b.allowed),
    ))
      this.hosts.get(from)!.tell({ ...rest, source, host, token, connection });
    await eventually(
      () =>
        expect(sent.filter(({ allowed, token }) => allowed && !this.printed.has(`echoed ${token}`))).toEqual(
          [],
        ),
      30_000,
    );
    // A round for a handshake, one for its data, and one for what that makes a host print.
    for (let round = 0; round < 3; round++) await this.askAll({});
    expect(sent.filter(({ allowed, token }) => !allowed && this.printed.has(`arrived ${token}`))).toEqual([]);
  }

  closeConnections() {
    return this.askAll({ closeAll: true });
  }

  private askAll(asked: object) {
    return Promise.all([...this.hosts.keys()].map((host) => this.ask(host, asked)));
  }

  private async ask(host: string, asked: object) {
    const token = randomUUID();
    this.hosts.get(host)!.tell({ ...asked, token });
    await once(this.lines, `done ${token}`);
  }

  private spawn(name: string) {
    const command = ['unshare', '--net', process.execPath, join(ROOT, 'e2e/fixtures/prober.cjs')];
    const [program, ...args] = process.getuid?.() === 0 ? command : ['sudo', '--', ...command];
    const child = spawn(program!, args, { stdio: ['pipe', 'pipe', 'inherit'] });
    return new Promise<void>((resolve, reject) => {
      child.on('error', reject).on('exit', () => reject(new Error(`The host ${name} ended.`)));
      createInterface({ input: child.stdout })
        .on('line', (line) => (this.printed.add(line), this.lines.emit(line)))
        .once('line', (line) => {
          const tell = (asked: object) => void child.stdin.write(`${JSON.stringify(asked)}\n`);
          this.hosts.set(name, { pid: Number(line.split(' ')[1]), tell, end: () => child.stdin.end() });
          resolve();
        });
    });
  }
}
