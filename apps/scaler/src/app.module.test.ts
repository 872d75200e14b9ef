import 'reflect-metadata';
import { Clock } from '@ebbtide/clock';
import { KubeClient } from '@ebbtide/controller-kit';
import { Bus } from '@ebbtide/sdk';
import { Health, Leadership, Log, ServiceSettings } from '@ebbtide/service';
import { expect, it } from '@jest/globals';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module';
import { ScalerSettings } from './settings';

function compile(globals: any[]) {
  const providers = globals.map((provide) => ({ provide, useValue: {} }));
  return NestFactory.createApplicationContext(
    { module: AppModule, global: true, providers, exports: providers },
    { preview: true, logger: false, abortOnError: false },
  );
}

it('resolves every dependency from the modules and the global providers', async () => {
  const globals = [ScalerSettings, ServiceSettings, Log, Bus, KubeClient, Health, Leadership];
  await expect(compile([...globals, Clock])).resolves.toBeDefined();
  await expect(compile(globals)).rejects.toThrow('Clock');
});
