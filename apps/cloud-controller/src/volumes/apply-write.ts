import { PersistentVolumeClaims, PersistentVolumes } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import { COMPONENT } from '../settings';
import { patchIfUnchanged } from '../writes';
import { referenceTo, type Write } from './steps';

export async function applyWrite(tenant: Tenant, write: Write): Promise<unknown> {
  switch (write.do) {
    case 'patch-pvc':
      await patchIfUnchanged(tenant, PersistentVolumeClaims, write.pvc, write.patch);
      return write.notice && tenant.recordEvent(COMPONENT, referenceTo(write.pvc), write.notice);
    case 'patch-pv':
      return patchIfUnchanged(tenant, PersistentVolumes, write.pv, write.patch);
    case 'create-pv':
      tenant.watch(PersistentVolumes).observe(await tenant.api.create(PersistentVolumes, write.pv));
      return tenant.recordEvent(COMPONENT, referenceTo(write.pvc), write.notice);
    case 'delete-pv':
      return tenant.api.delete(PersistentVolumes, write.pv.metadata ?? {});
  }
}
