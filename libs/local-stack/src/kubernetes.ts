import { realpathSync } from 'node:fs';
import {
  defaultMinor,
  ensureKubernetes,
  ensureStackPrograms,
  minorsAround,
  type MinorPrograms,
  type StackPrograms,
} from '@ebbtide/toolchain';
import type { StackRecord } from './record';

/** What a stack whose record names no minor version may have offered. */
const UNRECORDED_MINORS = ['1.32', '1.33', '1.34'];

export interface StackKubernetes {
  /** The minor version of new clusters and of the hosting API server. */
  newest: string;
  /** Those of Kubernetes are the newest minor version's. */
  programs: StackPrograms;
  older: Record<string, MinorPrograms>;
}

/** The minor versions that a stack offers, oldest first. It keeps all that it has had, since a cluster may use any. */
export function minorsFor(record: Pick<StackRecord, 'kubernetes'> | undefined, asked?: string): string[] {
  if (!record) return minorsAround([asked || defaultMinor()]);
  return minorsAround([...(record.kubernetes ?? UNRECORDED_MINORS), ...(asked ? [asked] : [])]);
}

export async function ensureStackKubernetes(minors: string[]): Promise<StackKubernetes> {
  const newest = minors.at(-1) ?? defaultMinor();
  const found = await ensureStackPrograms(newest);
  // Symbolic links are resolved, since PATH may have another stack's links, which disappear when that stack stops.
  const programs = { ...found, kubectl: realpathSync(found.kubectl), helm: realpathSync(found.helm) };
  return { newest, programs, older: await ensureKubernetes(minors.slice(0, -1)) };
}
