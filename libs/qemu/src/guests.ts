import { listFolder } from '@ebbtide/files';
import { Sandbox, type Guest } from '@ebbtide/sandbox';
import { Vm } from './vm';

/** The guest with this id, as a VM or as a sandbox, depending on how it was booted. */
export function findGuest(guestsDir: string, id: string): Guest {
  const vm = new Vm(guestsDir, id);
  return vm.exists() ? vm : new Sandbox(guestsDir, id);
}

/** Every guest that has left something in the folder, running or not. */
export function findGuests(guestsDir: string): Guest[] {
  return listFolder(guestsDir).map((id) => findGuest(guestsDir, id));
}
