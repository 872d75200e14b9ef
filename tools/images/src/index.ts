export * from './archive';
export * from './ebbtide';
export * from './layers';
export * from './push';
export * from './stage';
