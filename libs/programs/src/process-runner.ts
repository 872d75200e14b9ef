import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { listFolder } from '@ebbtide/files';
import { Daemon } from '@ebbtide/processes';
import { ConfinedProcess, type ProcessKind } from './confined-process';
import type { Program, ProgramRunner, ProgramState } from './runner';

/** Runs programs as sandboxed children of this process. None outlives it. */
export class ProcessRunner implements ProgramRunner {
  private readonly children = new Map<string, ConfinedProcess>();
  private changed: (id: string) => void = () => undefined;

  constructor(
    private readonly kind: ProcessKind,
    /** Holds a folder for each program. */
    private readonly root: string,
  ) {}

  ids(): string[] {
    return listFolder(this.root);
  }

  stateOf(id: string): ProgramState | undefined {
    return this.children.get(id)?.state;
  }

  async run(id: string, program: Program): Promise<void> {
    const known = this.children.get(id);
    if (known?.state.revision === program.revision) return known.writeFiles(program.files);
    await this.stop(id);
    const child = new ConfinedProcess(this.kind, program, this.placeOf(id), () => this.changed(id));
    child.writeFiles(program.files);
    this.children.set(id, child);
    await child.start();
  }

  /** Resolves once the program has exited. */
  async stop(id: string): Promise<void> {
    const { folder, daemon } = this.placeOf(id);
    await this.children.get(id)?.stop();
    this.children.delete(id);
    // A former leader that is frozen, and has not exited, may still have this program running.
    await daemon.stop(0);
    rmSync(folder, { recursive: true, force: true });
  }

  onChange(handler: (id: string) => void): void {
    this.changed = handler;
  }

  private placeOf(id: string): { folder: string; daemon: Daemon } {
    const folder = join(this.root, id);
    return { folder, daemon: new Daemon(join(folder, 'pid')) };
  }
}
