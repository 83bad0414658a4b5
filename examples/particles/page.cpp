// The particles on a canvas. Nothing here waits, so it also runs in a browser without JSPI.
#include <emscripten.h>
#include <emscripten/html5.h>

#include <string>
#include <utility>

#include "particles.hpp"

// clang-format off
EM_JS_DEPS(particles, "$UTF8ToString");
EM_JS(void, show_text, (const char* id, const char* text), {
  document.getElementById(UTF8ToString(id)).textContent = UTF8ToString(text);
});
EM_JS(void, show_frame, (double recording, double running), { onFrame(recording, running); });
EM_JS(int, wanted_count, (), { return +new URLSearchParams(location.search).get('count'); });
// clang-format on

namespace {

// A browser may have only an emulated GPU.
std::size_t choose_count(const plait::Device& device) {
  if (wanted_count() > 0) return wanted_count();
  return device.info().software ? 40'000 : 400'000;
}

class Demo {
 public:
  Demo() {
    const std::string about = std::to_string(particles_.ends().size() / 2) + " particles on " +
                              (device_.info().software ? "an emulated GPU" : "the GPU");
    show_text("about", about.c_str());
  }

  // Skips the frame while the device is behind.
  void draw() {
    if (in_flight_ == 2) return;
    const double start = emscripten_get_now();
    const auto [width, height] = surface_.size();
    if (width == 0 || height == 0) return;
    particles_.advance(list_, 1);
    const plait::Texture frame = particles_.draw(list_, width, height);
    if (!std::exchange(has_schedule_, true))
      show_text("schedule", list_.schedule().explain().c_str());
    const plait::Submission submission = list_.submit();
    surface_.present(frame);
    ++in_flight_;
    submission.then([this, start, recorded = emscripten_get_now()](const plait::Error* error) {
      --in_flight_;
      if (error != nullptr) return show_text("error", error->what());
      show_frame(recorded - start, emscripten_get_now() - start);
    });
  }

 private:
  plait::Device device_ = plait::Device::open();
  plait::Surface surface_ = device_.surface({plait::Canvas{"#view"}});
  plait::Commands list_ = device_.commands();
  Particles particles_{device_, choose_count(device_)};
  int in_flight_ = 0;
  bool has_schedule_ = false;
};

bool on_animation_frame(double /*time*/, void* /*user*/) try {
  static Demo demo;
  demo.draw();
  return true;
} catch (const plait::Error& error) {
  show_text("error", error.what());
  return false;
}

}  // namespace

int main() { emscripten_request_animation_frame_loop(on_animation_frame, nullptr); }
