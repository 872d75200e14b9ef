import { randomUUID } from 'node:crypto';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { Clock } from '@ebbtide/clock';
import { backoffMs, KeyedMutex } from '@ebbtide/concurrency';
import { messageOf, type NodeImage } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { createMirror } from './mirror';
import { EVERY_REGISTRY, type RuntimeImages } from './runtime-images';

/** A pull that began before its tag was loaded again still gives the tag to the old image when it ends. */
const LATE_PULLS = { checkEveryMs: 2_000, forMs: 600_000 };

/** Reads a blob from the gateway by its digest, or, without one, the list of the cluster's images. */
export type OpenAtGateway = (digest?: string) => Promise<AsyncIterable<Uint8Array>>;

/** Keeps the container runtime's view of the cluster's own images current. */
export class ClusterImages {
  private images: NodeImage[] = [];
  /** Every name that has been listed. One that is no longer listed is removed from the runtime. */
  private readonly names = new Set<string>();
  /** The pulls that have not been seen to end, by name and digest. */
  private readonly pulls = new Map<string, { image: NodeImage; until: number }>();
  private readonly secret = randomUUID();
  private readonly mutex = new KeyedMutex();
  private readonly firstRefresh = Promise.withResolvers<undefined>();
  /** Resolves when the runtime is first up to date. */
  readonly ready: Promise<void> = this.firstRefresh.promise;
  private url = '';
  private failures = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly open: OpenAtGateway,
    private readonly runtime: Pick<RuntimeImages, keyof RuntimeImages>,
    private readonly clock: Clock,
    private readonly log: (message: string) => void,
  ) {}

  async listen(): Promise<void> {
    const mirror = createMirror(this.secret, {
      // Pulls wait for the first list. After any other answer, containerd would go to the real registry.
      images: () => this.ready.then(() => this.images),
      openBlob: this.open,
      pulling: (image) =>
        this.pulls.set(`${image.name}@${image.manifest.digest}`, {
          image,
          until: this.clock.now() + LATE_PULLS.forMs,
        }),
    });
    await listen(mirror.unref(), { host: '127.0.0.1', port: 0 });
    this.url = `http://127.0.0.1:${(mirror.address() as AddressInfo).port}`;
    this.runtime.useMirror([EVERY_REGISTRY], this.url, this.secret);
  }

  /** Answers the gateway, which has said that the images changed. */
  serve(stream: Duplex): void {
    void this.refresh().then((done) => stream.resume().end(done ? 'done' : 'failed'));
  }

  /** Resolves to whether it succeeded. After a failure it keeps the last list, and tries again by itself. */
  refresh(): Promise<boolean> {
    return this.attempt(async () => {
      this.images = (await json(await this.open())) as NodeImage[];
      for (const { name } of this.images) this.names.add(name);
      const registries = this.images.map(({ name }) => name.slice(0, name.indexOf('/')));
      this.runtime.useMirror([...new Set(registries)], this.url, this.secret);
      await this.untagOutdated();
      this.firstRefresh.resolve(undefined);
    });
  }

  private attempt(work: () => Promise<void>): Promise<boolean> {
    return this.mutex.run('', async () => {
      clearTimeout(this.timer);
      try {
        await work();
        this.failures = 0;
        return true;
      } catch (error) {
        if (this.failures++ % 30 === 0) this.log(`The cluster's images can't be read: ${messageOf(error)}`);
        this.schedule(backoffMs(this.failures, 100, 5_000), () => this.refresh());
        return false;
      }
    });
  }

  private async untagOutdated(): Promise<void> {
    if (this.names.size === 0) return;
    const wanted = new Map(this.images.map(({ name, manifest }) => [name, manifest.digest]));
    const present = await this.runtime.digests();
    const outdated = [...this.names].filter(
      (name) => present.has(name) && present.get(name) !== wanted.get(name),
    );
    if (outdated.length > 0) await this.runtime.untag(outdated);
    for (const name of this.names) if (!wanted.has(name)) this.names.delete(name);
    for (const [key, { image, until }] of this.pulls) {
      const { name, manifest } = image;
      if (present.get(name) === manifest.digest || until < this.clock.now()) this.pulls.delete(key);
      else if (wanted.get(name) !== manifest.digest) this.checkAgain(name);
    }
  }

  private checkAgain(name: string): void {
    this.names.add(name);
    this.schedule(LATE_PULLS.checkEveryMs, () => this.attempt(() => this.untagOutdated()));
  }

  private schedule(delayMs: number, work: () => Promise<unknown>): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void work(), delayMs).unref();
  }
}
