import { which } from '@ebbtide/toolchain';

/** The program that the user has named to run as the stack's vault, such as OpenBao's `bao`. */
export function vaultProgram({ EBB_VAULT_PROGRAM: name }: NodeJS.ProcessEnv): string | undefined {
  if (!name) return undefined;
  const path = which(name, name.includes('/') ? ['.'] : undefined);
  if (!path)
    throw new Error(
      `EBB_VAULT_PROGRAM must be a program's path, or its name on PATH, and ${name} is neither.`,
    );
  return path;
}
