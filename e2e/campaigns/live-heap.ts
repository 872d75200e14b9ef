import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { asRoot, eventually } from '../support/shell';

const CLOSE = "void setTimeout(() => process.getBuiltinModule('node:inspector').close())";

/**
 * Has a Node process collect its garbage, and returns the bytes that are left. By itself V8 does so at times
 * that no test can tell, and the garbage would hide a leak or pass for one.
 */
export async function liveHeapOf(pid: number, log: string) {
  const addresses = () => readFileSync(log, 'utf8').match(/(?<=Debugger listening on )ws:\S+/g) ?? [];
  const before = addresses().length;
  await asRoot('sh', '-c', `kill -USR1 ${pid}`);
  await eventually(() => expect(addresses().length).toBeGreaterThan(before), 10_000);
  const socket = new WebSocket(addresses().at(-1)!);
  const next = (event: string) => once(socket, event, { signal: AbortSignal.timeout(30_000) });
  const call = async (method: string, params = {}) => {
    socket.send(JSON.stringify({ id: 1, method, params }));
    return JSON.parse((await next('message'))[0].data).result;
  };
  await next('open');
  await call('HeapProfiler.collectGarbage');
  const { usedSize } = await call('Runtime.getHeapUsage');
  // All have the same port, so the inspector must be gone before the next process is asked.
  await Promise.all([next('close'), call('Runtime.evaluate', { expression: CLOSE })]);
  return usedSize as number;
}
