import { listProcesses, readSession, StackFolder } from '@ebbtide/local-stack';
import { finding, type Finding } from './finding';

/** Checks the local stack's processes, if a stack is up and, when `url` is given, serves that URL. */
export function checkStack(url?: string): Finding[] {
  const folder = new StackFolder(process.env['EBB_LOCAL_DIR'] || undefined);
  const session = readSession(folder);
  if (!session || (url && url !== session.url)) return [];
  const running = listProcesses(folder).map(({ name }) => name);
  const dead = folder.processNames().filter((name) => !running.includes(name));
  if (dead.length === 0)
    return [finding('Local stack', `${running.length} processes run, in ${folder.path}`)];
  const advice = `\`ebb local logs ${dead.join(' ')}\` says why. \`ebb local down\` and \`ebb local up\` start anew, with the same data.`;
  return [finding('Local stack', `Not running: ${dead.join(', ')}`, advice)];
}
