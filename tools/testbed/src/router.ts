import { readRecord, StackNetwork, type StackFolder } from '@ebbtide/local-stack';
import { PinnedProcess, run, shellQuote } from '@ebbtide/processes';
import { ensureTestTools, isRoot, SYSTEM_FOLDERS } from '@ebbtide/toolchain';

/** After this it ends by itself, should a killed run have left it. */
const LIFE_SECONDS = 1_800;

export interface Conditions {
  /** A symmetric NAT picks a new port for each destination. */
  nat?: 'easy' | 'symmetric';
  /** Matches of nftables. What they match is not passed on, in either direction. */
  drop?: string[];
}

export const UDP = 'meta l4proto udp';

export function asRoot(script: string): Promise<string> {
  const command = ['/bin/sh', '-ec', `PATH=${SYSTEM_FOLDERS.join(':')}\n${script}`];
  return isRoot() ? run('/bin/sh', command.slice(1)) : run('sudo', ['--', ...command]);
}

/** Runs a script in the network namespace of this process. It refuses our own, into which a stale pid would lead. */
export function inNetworkOf(pid: number, script: string): Promise<string> {
  return asRoot(`exec 8</proc/${pid}/ns/net
if [ /proc/self/fd/8 -ef /proc/self/ns/net ]; then echo "Process ${pid} is in the host's network." >&2; exit 1; fi
exec nsenter --net=/proc/self/fd/8 sh -ec ${shellQuote(`exec 8<&-\n${script}`)}`);
}

/** A home router, in a network namespace of its own, put between a local stack's guest and its bridge. */
export class Router {
  private constructor(
    private readonly holder: PinnedProcess,
    /** As which the others see the guest. */
    readonly address: string,
  ) {}

  /** `number` is from 1 to 4, and tells it from the stack's other routers. The guest's connections break. */
  static async insert(
    stack: StackFolder,
    guest: { id: string; pid: number; address: string },
    number: number,
  ): Promise<Router> {
    await ensureTestTools();
    const address = new StackNetwork(readRecord(stack).block).bridgeAddress.replace(
      /1$/,
      String(250 + number),
    );
    const pid = Number(
      await asRoot(`unshare --net sleep ${LIFE_SECONDS} </dev/null >/dev/null 2>&1 &
while [ "$(readlink /proc/$!/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
echo $!`),
    );
    const router = new Router(new PinnedProcess(pid), address);
    await router.set({});
    await asRoot(`ip link add rtr${guest.id} type veth peer name outer netns ${pid}
ip link set rtr${guest.id} master ${stack.bridge} up
ip link set sbx${guest.id} netns ${pid} name inner`);
    // It answers for every address of the subnet, so the guest needs no new route.
    await inNetworkOf(
      pid,
      `cd /proc/sys/net/ipv4
echo 1 > ip_forward; echo 1 > conf/inner/proxy_arp; echo 0 > neigh/inner/proxy_delay
ip address add ${address}/24 dev outer; ip link set outer up; ip link set inner up
ip route add ${guest.address}/32 dev inner`,
    );
    await inNetworkOf(guest.pid, 'ip neighbour flush dev eth0');
    return router;
  }

  /** A change of the NAT's kind holds for flows that start from then on. */
  async set({ nat = 'easy', drop = [] }: Conditions): Promise<void> {
    const rules = `table ip router
delete table ip router
table ip router {
  chain translate { type nat hook postrouting priority srcnat; oifname "outer" masquerade ${nat === 'symmetric' ? 'fully-random' : ''}; }
  chain input { type filter hook input priority filter; policy drop; }
  chain forward {
    type filter hook forward priority filter
    ${drop.map((match) => `${match} drop`).join('\n')}
    iifname "outer" ct state new drop
  }
}`;
    await this.run(`echo ${shellQuote(rules)} | nft --file -`);
  }

  run(script: string): Promise<string> {
    return inNetworkOf(this.holder.pid(), script);
  }

  /** As after a power cut. */
  async forgetUdpFlows(): Promise<void> {
    // It fails if there is none.
    await this.run('conntrack --delete --proto udp >/dev/null 2>&1 || [ $? = 1 ]');
  }

  /** Its guest is then cut off. */
  async remove(): Promise<void> {
    if (this.holder.isRunning()) await asRoot(`kill ${this.holder.pid()}`);
  }
}
