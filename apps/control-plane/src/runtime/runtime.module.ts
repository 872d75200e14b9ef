import { Clock } from '@ebbtide/clock';
import { Versions } from '@ebbtide/clusters';
import { Hosting } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { KubernetesRuntime } from './kubernetes-runtime';
import { ProcessRuntime } from './process-runtime';
import { Runtime } from './runtime';

/** Runs control planes as processes or as Deployments, as `EBBTIDE_RUNTIME` says. */
@Module({
  providers: [
    {
      provide: Runtime,
      inject: [ControlPlaneSettings, Versions, Hosting, Clock],
      useFactory: (settings: ControlPlaneSettings, versions: Versions, hosting: Hosting, clock: Clock) =>
        settings.runtime === 'process'
          ? new ProcessRuntime(settings, versions, clock)
          : new KubernetesRuntime(settings, hosting, clock),
    },
  ],
  exports: [Runtime],
})
export class RuntimeModule {}
