import { world } from '../world';
import { Process } from './loop';

const LATEST_MS = 35_000;

interface Call<T> {
  /** The name by which a simulated outage can select it. */
  to: string;
  what: string;
  timeoutMs: number;
  /** Whether it can arrive twice. */
  repeatable?: boolean;
  serve(): T | Promise<T>;
}

/** One request and its answer. Either can be lost or late, and a request can outlive its sender. */
export function exchange<T>({ to, what, timeoutMs, repeatable, serve }: Call<T>): Promise<T> {
  const { loop, random, faults } = world;
  const sender = Process.current();
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const timeout = loop.after(timeoutMs, () => reject(new Error(`${what} timed out`)), sender);
  const travel = (): number =>
    faults.strikes('late message', what) ? random.between(100, LATEST_MS) : random.between(1, 20);
  const answer = (settle: () => void): void =>
    void loop.after(
      travel(),
      () => {
        timeout.run = undefined;
        settle();
      },
      sender,
    );
  const lose = (): void => {
    if (random.chance(0.7)) answer(() => reject(new Error(`${what} lost its connection`)));
  };
  const arrive = async (): Promise<void> => {
    if (faults.isCutOff(to) || faults.strikes('lost request', what)) return lose();
    if (sender?.dead && random.chance(0.5)) return;
    const result = await serve();
    if (faults.strikes('lost answer', what)) lose();
    else answer(() => resolve(result));
  };
  loop.after(travel(), () => void arrive());
  if (repeatable && faults.strikes('repeated message', what))
    loop.after(random.between(1, LATEST_MS), () => void serve());
  return promise;
}
