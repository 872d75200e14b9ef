import { minorsOf } from '@ebbtide/toolchain';
import * as z from 'zod';
import { file } from './values';
import { CONTROL_PLANE_PROGRAMS } from './versions-folder';
import { checked, readDocument } from './yaml-file';

const object = z.record(z.string(), z.unknown());
const image = z.string().regex(/^\S{1,512}$/, 'must be the name of an image');

const schema = z.strictObject({
  /** Images by Kubernetes minor version and program. */
  images: z.partialRecord(z.enum(minorsOf()), z.record(z.enum(CONTROL_PLANE_PROGRAMS), image)),
  /** Resource requests and limits by container name. */
  resources: z
    .partialRecord(
      z.enum([...CONTROL_PLANE_PROGRAMS, 'etcd-proxy', 'external-secrets', 'volume-server']),
      object,
    )
    .default({}),
  /** The image of volume servers and etcd proxies, and the StorageClass of volumes' PVCs if it is not the default. */
  volumes: z.strictObject({ image, storageClass: z.string().min(1).max(253).optional() }).optional(),
  /** Fields of each pod's spec. */
  spec: z
    .strictObject({
      nodeSelector: object,
      affinity: object,
      tolerations: z.array(object),
      topologySpreadConstraints: z.array(object),
      imagePullSecrets: z.array(object),
      priorityClassName: z.string(),
      runtimeClassName: z.string(),
    })
    .partial()
    .default({}),
});

/** The images, resources and scheduling fields of the pods that the `kubernetes` runtime creates. */
export type PodSettings = z.infer<typeof schema>;

export function readPods(path: string): PodSettings {
  return checked(schema, readDocument(file(path)), 'a description of pods');
}
