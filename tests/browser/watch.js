// Runs before each page of the tests. `browserLacks` is the set of what it is to take away.

if (browserLacks.has('webgpu')) delete Navigator.prototype.gpu;
if (browserLacks.has('adapter')) GPU.prototype.requestAdapter = async () => null;
if (browserLacks.has('jspi')) {
  delete WebAssembly.Suspending;
  delete WebAssembly.promising;
}

{
  const requestDevice = GPUAdapter.prototype.requestDevice;
  GPUAdapter.prototype.requestDevice = async function(wanted = {}) {
    // Plait's graphics need this one feature.
    const least = {requiredFeatures: ['indirect-first-instance']};
    const device = await requestDevice.call(this, browserLacks.has('extras') ? least : wanted);
    device.addEventListener('uncapturederror', ({error}) => console.error(error.message));
    return globalThis.latestDevice = device;
  };

  // The browser prints no error that a scope has caught.
  const popErrorScope = GPUDevice.prototype.popErrorScope;
  GPUDevice.prototype.popErrorScope = async function() {
    const expected = globalThis.expectsErrors;
    const error = await popErrorScope.call(this);
    if (error && !expected) console.error(`WebGPU: ${error.message}`);
    return error;
  };
}
