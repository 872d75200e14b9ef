import type { Connection } from '../clusters/disk';
import { world } from '../world';

/** Stands for the `qemu-nbd` process of one connection, which can write the image until it has exited. */
export class NbdSession {
  constructor(
    _path: string,
    private readonly connection: Connection,
  ) {
    connection.open();
  }

  async end(): Promise<void> {
    await world.loop.sleep(world.random.between(1, 50));
    this.connection.close();
  }
}
