import { checkWriter } from '../checks/volumes';
import type { Guest } from '../models/guest';
import { note } from '../world';

const ROOM = 2 ** 40;

/** A node's mount. It caches the file system, so it must never write after another mount has. */
export interface Writer {
  readonly node: string;
  readonly guest: Guest;
}

/** A volume's image, with as much of `Image` as a server needs to follow its orders. */
export class Disk {
  readonly connections = new Set<Connection>();
  /** In the order of their first writes. */
  readonly writers: Writer[] = [];
  size: number | undefined;

  constructor(readonly path: string) {}

  async measure(): Promise<{ size: number; usedBytes: number } | undefined> {
    return this.size === undefined ? undefined : { size: this.size, usedBytes: 0 };
  }

  async create(size: number): Promise<void> {
    this.size = size;
  }

  space(): { room: number } {
    return { room: ROOM };
  }

  hasRoomFor(): boolean {
    return true;
  }
}

/** A mount's connection, as its server holds it. It counts as writing for as long as it is open. */
export class Connection {
  private readonly closing = Promise.withResolvers<undefined>();
  readonly closed = this.closing.promise;

  constructor(
    private readonly disk: Disk,
    readonly writer: Writer,
  ) {}

  open(): void {
    const { disk, writer } = this;
    note(`${writer.node} writes ${disk.path}`);
    checkWriter(disk, writer);
    disk.connections.add(this);
    if (!disk.writers.includes(writer)) disk.writers.push(writer);
  }

  close(): void {
    this.disk.connections.delete(this);
    this.closing.resolve(undefined);
  }
}
