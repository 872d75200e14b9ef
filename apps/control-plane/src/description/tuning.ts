import type { KubeProgramName } from '../runtime/runtime';

export type Flags = Record<string, string | number | boolean>;

/**
 * Resources that seldom change and that few clients watch. A watch cache costs memory and keeps timers running, so
 * these are read from etcd. Workloads, custom resources and what every node watches stay cached.
 */
const UNCACHED: Record<string, string[]> = {
  '': ['limitranges', 'persistentvolumes', 'podtemplates', 'replicationcontrollers', 'resourcequotas'],
  'admissionregistration.k8s.io': [
    'mutatingwebhookconfigurations',
    'validatingadmissionpolicies',
    'validatingadmissionpolicybindings',
    'validatingwebhookconfigurations',
  ],
  'apiregistration.k8s.io': ['apiservices'],
  apps: ['controllerrevisions'],
  autoscaling: ['horizontalpodautoscalers'],
  'certificates.k8s.io': ['certificatesigningrequests'],
  'flowcontrol.apiserver.k8s.io': ['flowschemas', 'prioritylevelconfigurations'],
  'networking.k8s.io': ['ingressclasses', 'ingresses', 'ipaddresses', 'networkpolicies', 'servicecidrs'],
  'node.k8s.io': ['runtimeclasses'],
  policy: ['poddisruptionbudgets'],
  'rbac.authorization.k8s.io': ['clusterrolebindings', 'clusterroles', 'rolebindings', 'roles'],
  'resource.k8s.io': ['deviceclasses', 'resourceclaims', 'resourceclaimtemplates', 'resourceslices'],
  'scheduling.k8s.io': ['priorityclasses'],
  'storage.k8s.io': [
    'csidrivers',
    'csinodes',
    'csistoragecapacities',
    'storageclasses',
    'volumeattachments',
    'volumeattributesclasses',
  ],
};

const GODEBUG = [
  // Nobody reads the heap profile.
  'memprofilerate=0',
  // Thousands of goroutines only wait. By default, each would start with a stack of the average size.
  'adaptivestackstart=0',
  // Where transparent huge pages are always on, they keep freed memory resident.
  'disablethp=1',
].join(',');

/**
 * Lowers GOGC: most of each heap is schemas that are never freed, and by default Go lets the heap double. A percentage
 * scales with the cluster, whereas a fixed GOMEMLIMIT would make a large one collect garbage constantly.
 */
export function goRuntime(gcPercent = 15): Record<string, string> {
  return { GOGC: String(gcPercent), GODEBUG };
}

/**
 * Flags that make a control plane start sooner or use less memory. None disables an API or a controller. Each must be
 * valid for every Kubernetes version that is offered.
 */
export const TUNING: Record<KubeProgramName, Flags> = {
  'kube-apiserver': {
    'watch-cache-sizes': Object.entries(UNCACHED)
      .flatMap(([group, plurals]) => plurals.map((plural) => `${plural}${group && `.${group}`}#0`))
      .join(','),
  },
  'kube-controller-manager': {
    // It lists every resource when it starts, which the default limit of 20 requests a second would slow down.
    'kube-api-qps': 100,
    'kube-api-burst': 200,
  },
  'kube-scheduler': {},
};
