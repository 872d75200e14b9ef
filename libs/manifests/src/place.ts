import { toDotPath } from 'zod/v4/core';
import type { Source } from './sources';

export type Path = readonly PropertyKey[];

/** A value from a file. */
export interface Located {
  value: unknown;
  /** The file, line and field of a value inside it. */
  where(path?: Path): string;
}

export function fieldName(path: Path): string {
  return toDotPath(path).slice(0, 300);
}

export function placeOf(source: Source, offset: number, path: Path = []): string {
  return `${source.name}, line ${lineOf(source, offset)}${path.length > 0 ? `, ${fieldName(path)}` : ''}`;
}

export function inside(outer: Located, value: unknown, ...steps: Path): Located {
  return { value, where: (path = []) => outer.where([...steps, ...path]) };
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function lineOf({ text }: Source, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}
