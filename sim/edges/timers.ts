import { world } from '../world';

export function setTimeout(ms: number): Promise<void> {
  return world.loop.sleep(Math.ceil(ms));
}

export function setImmediate(): Promise<void> {
  return world.loop.sleep(0);
}
