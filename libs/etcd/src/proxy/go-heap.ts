import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';

const TIMEOUT_MS = 60_000;

export interface HeapStats {
  /** The bytes that the program has allocated since it started. */
  allocated: number;
  /** The bytes in its heap now, including garbage. */
  held: number;
}

/** The heap of a Go program that serves `/debug/pprof` on a Unix socket. */
export class GoHeap {
  constructor(private readonly socketPath: string) {}

  async stats(): Promise<HeapStats> {
    const profile = await this.profile('debug=1');
    const field = (name: string): number => {
      const value = new RegExp(`^# ${name} = (\\d+)$`, 'm').exec(profile)?.[1];
      if (value === undefined) throw new Error(`The heap profile has no ${name}.`);
      return Number(value);
    };
    return { allocated: field('TotalAlloc'), held: field('HeapAlloc') };
  }

  /**
   * Makes the program return its free pages to the kernel over the next seconds. That takes two collections, because Go
   * keeps as many pages as were in use when the last one ended its marking, and those include the garbage that it found.
   */
  async shrink(): Promise<void> {
    await this.profile('debug=1&gc=1');
    await this.profile('debug=1&gc=1');
  }

  private async profile(query: string): Promise<string> {
    const path = `/debug/pprof/heap?${query}`;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      get({ socketPath: this.socketPath, path, signal }, resolve).on('error', reject);
    });
    const body = await text(response);
    if (response.statusCode !== 200) throw new Error(`${path} returned ${response.statusCode ?? 0}.`);
    return body;
  }
}
