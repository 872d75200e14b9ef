import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { listFolder } from '@ebbtide/files';
import { Daemon } from '@ebbtide/processes';

/** Every program is bundled into `<root>/dist/<project>/`. */
export const INSTALL_ROOT = join(import.meta.dirname, '../..');

/** Whether ebb was installed by npm. Its folder may then be read-only, and is replaced by the next install. */
export function isPackaged(): boolean {
  return fs.existsSync(join(INSTALL_ROOT, 'dist/atproto')) && !fs.existsSync(join(INSTALL_ROOT, 'apps'));
}

function defaultFolder(): string {
  if (!isPackaged()) return join(INSTALL_ROOT, '.ebbtide');
  return join(process.env['XDG_DATA_HOME'] || join(homedir(), '.local/share'), 'ebbtide/stack');
}

export function builtProgram(project: string, name = 'main'): string {
  return join(INSTALL_ROOT, 'dist', project, `${name}.js`);
}

/** The command line of one of the programs in this library's `programs` folder. */
export function helperCommand(name: string, ...args: string[]): string[] {
  return [process.execPath, builtProgram('local-stack', name), ...args];
}

/** The bidders need root, so they have a supervisor of their own. */
export type Group = 'user' | 'root';

/** The folder with all of one stack's data, logs and runtime files. */
export class StackFolder {
  static readonly SUBFOLDERS = ['data', 'logs', 'run'] as const;
  readonly path: string;

  constructor(path: string = defaultFolder()) {
    this.path = realPath(resolve(path));
  }

  get record(): string {
    return join(this.path, 'stack.json');
  }

  /** The network bridge is named after the folder, so that one stack never removes another's. */
  get bridge(): string {
    return `ebb${createHash('sha256').update(this.path).digest('hex').slice(0, 10)}`;
  }

  /** A path for data that survives `down`. */
  data(...parts: string[]): string {
    return join(this.path, 'data', ...parts);
  }

  /** A path for files that each `up` creates again. */
  run(...parts: string[]): string {
    return join(this.path, 'run', ...parts);
  }

  log(name: string): string {
    return join(this.path, 'logs', `${name}.log`);
  }

  specs(group: Group): string {
    return this.run(`${group}-specs`);
  }

  /** The names of the processes that a group's supervisor was given, or those of both groups. */
  processNames(group?: Group): string[] {
    if (!group) return [...this.processNames('user'), ...this.processNames('root')];
    return listFolder(this.specs(group)).map((file) => basename(file, '.json'));
  }

  daemon(name: string): Daemon {
    return new Daemon(this.run(`${name}.pid`));
  }

  supervisor(group: Group): Daemon {
    return this.daemon(`${group}-supervisor`);
  }

  /** Each bidder's folder of guests. */
  guestFolders(): string[] {
    return listFolder(this.data('bidders')).map((name) => this.data('bidders', name, 'guests'));
  }
}

function realPath(path: string): string {
  return fs.existsSync(path) ? fs.realpathSync(path) : join(realPath(dirname(path)), basename(path));
}
