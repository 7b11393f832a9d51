// A stand-in for NVIDIA's libcuda.so.1, whose version a test chooses.
extern "C" {

int stand_in_driver_version = 0;

int cuDriverGetVersion(int* version) {
  *version = stand_in_driver_version;
  return 0;
}
}
