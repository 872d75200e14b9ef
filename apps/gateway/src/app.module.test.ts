import { Clock } from '@ebbtide/clock';
import { KubeClient } from '@ebbtide/controller-kit';
import { Bus } from '@ebbtide/sdk';
import { Health, Leadership, Log, ServiceSettings } from '@ebbtide/service';
import { expect, it } from '@jest/globals';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module';
import { GatewaySettings } from './settings';

const GLOBALS = [GatewaySettings, ServiceSettings, Clock, Log, Bus, KubeClient, Health, Leadership];

function compile(globals: unknown[]) {
  const providers = globals.map((provide: any) => ({ provide, useValue: {} }));
  const root = { module: AppModule, global: true, providers, exports: providers };
  return NestFactory.createApplicationContext(root, { preview: true, logger: false, abortOnError: false });
}

it('resolves every provider from the modules and what `startService` provides', async () => {
  await expect(compile(GLOBALS).then(() => 'resolved')).resolves.toBe('resolved');
  await expect(compile(GLOBALS.slice(1))).rejects.toThrow('GatewaySettings');
});
