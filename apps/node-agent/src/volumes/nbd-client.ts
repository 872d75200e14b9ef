import { existsSync, writeFileSync } from 'node:fs';
import { pollUntil } from '@ebbtide/concurrency';
import { lastLines } from '@ebbtide/files';
import { GUEST, type NodeSetup } from '@ebbtide/node-bundle';
import { Daemon } from '@ebbtide/processes';
import { spareFromOomKiller } from '../oom-score';

/** The longest reconnect delay that QEMU accepts, which is 136 years. */
const FOR_EVER_SECONDS = 2 ** 32 - 1;
/** nbdfuse serves one request at a time on each connection. */
const CONNECTIONS = 16;
const START_LIMIT_MS = 60_000;

/**
 * The last process of a mount namespace unmounts its file systems before it closes its files. If that were nbdfuse with
 * a volume mounted, it would deadlock. So nbdfuse gets its own namespace, in which this script unmounts all volumes.
 */
const WITHOUT_VOLUMES = `busybox awk '$1 ~ "^/dev/loop" && $2 ~ "^/var/lib/kubelet/" { print $2 }' /proc/self/mounts |
  busybox xargs -r busybox umount -l 2>/dev/null
exec "$@"`;

/**
 * The two programs that show a volume as a file. They outlive the agent.
 *
 * qemu-storage-daemon holds the connection to the gateway, and repeats each unanswered request after a reconnect.
 * nbdfuse can't reconnect, so it is that daemon's client. The daemon's own FUSE export is not used: in QEMU 7.2 all
 * requests share one buffer, so writes that overlap in time store each other's bytes.
 */
export class NbdClient {
  private readonly relay: Daemon;
  private readonly fuse: Daemon;

  constructor(
    private readonly setup: NodeSetup,
    private readonly folder: string,
  ) {
    this.relay = new Daemon(`${folder}/relay.pid`);
    this.fuse = new Daemon(`${folder}/fuse.pid`);
  }

  /** The socket on which the agent relays the NBD connection to the gateway. */
  get upstream(): string {
    return `${this.folder}/up`;
  }

  /** The volume, as seen from outside nbdfuse's mount namespace. */
  get file(): string {
    return `/proc/${this.fuse.pid() ?? 0}/root${this.folder}/disk`;
  }

  isRunning(): boolean {
    return this.relay.pid() !== undefined && this.fuse.pid() !== undefined;
  }

  async start(): Promise<void> {
    const { folder, upstream } = this;
    const [socket, disk] = [`${folder}/nbd`, `${folder}/disk`];
    // Each program writes its pid file once it is ready.
    const [relayUp, fuseUp] = [`${folder}/relay.up`, `${folder}/fuse.up`];
    const client = `driver=nbd,node-name=volume,server.type=unix,server.path=${upstream},discard=unmap,reconnect-delay=${FOR_EVER_SECONDS},open-timeout=${START_LIMIT_MS / 1_000}`;
    const exported = 'type=nbd,id=volume,node-name=volume,name=,writable=on';
    const server = ['--nbd-server', `addr.type=unix,addr.path=${socket}`, '--export', exported];
    const relayArgs = ['--blockdev', client, ...server, '--pidfile', relayUp];
    await this.launch(this.relay, 'qemu-storage-daemon', relayArgs, relayUp);

    writeFileSync(disk, '');
    const fuse = ['nbdfuse', `--connections=${CONNECTIONS}`, `--pidfile=${fuseUp}`, disk, '--unix', socket];
    const isolate = ['unshare', '--mount', '--propagation', 'private', 'sh', '-c', WITHOUT_VOLUMES, 'sh'];
    await this.launch(this.fuse, 'busybox', [...isolate, ...fuse], fuseUp);
  }

  /** Pending and later reads and writes then fail. */
  async stop(): Promise<void> {
    await Promise.all([this.fuse.stop(0), this.relay.stop(0)]);
  }

  private async launch(daemon: Daemon, name: string, args: string[], upFile: string): Promise<void> {
    const { bundle, env } = this.setup;
    const log = `${GUEST.logs}/volumes.log`;
    spareFromOomKiller(daemon.start({ program: `${bundle}/bin/${name}`, args, env, log }).pid);
    const settled = await pollUntil(() => daemon.pid() === undefined || existsSync(upFile), {
      timeoutMs: START_LIMIT_MS,
      intervalMs: 4,
    });
    if (!settled) throw new Error("The volume's server did not answer.");
    if (daemon.pid() === undefined) throw new Error(`The NBD client did not start: ${lastLines(log, 1)}`);
  }
}
