# The system files of several machines, what their drivers say, and what must be made of them.
#
# Only `x86-virtual-machine` is recorded: its lines are copied from a machine that ran these tests.
# The others are reconstructed, and none was read from a board by this project. Their release lines,
# board names and the formats of their files follow outputs that owners have published. The memory
# figures, and the releases that an output left out, are typical values.

orin-nano-super:
  architecture: aarch64
  files:
    proc/device-tree/model: "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super\0"
    etc/nv_tegra_release: &r36 |
      # R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic, EABI: aarch64, DATE: Wed Jan  8 01:49:37 UTC 2025
      # KERNEL_VARIANT: oot
      TARGET_USERSPACE_LIB_DIR=nvidia
      TARGET_USERSPACE_LIB_DIR_PATH=usr/lib/aarch64-linux-gnu/nvidia
    proc/driver/nvidia/version: &nvrm |
      NVRM version: NVIDIA UNIX Open Kernel Module for aarch64  540.4.0  Release Build  (buildbrain@mobile-u64-6336-d8000)  Tue Jan  7 17:35:12 PST 2025
      GCC version:  collect2: error: ld returned 1 exit status
    proc/sys/kernel/osrelease: "5.15.148-tegra\n"
    proc/meminfo: |
      MemTotal:        7802816 kB
      MemFree:         1200000 kB
      MemAvailable:    5900000 kB
    usr/local/cuda/lib64/libcudart.so: ""
    usr/local/cuda/lib64/libcudart.so.12: ""
    usr/local/cuda/lib64/libcudart.so.12.6.68: ""
    usr/lib/aarch64-linux-gnu/libcudnn.so.9: ""
    usr/lib/aarch64-linux-gnu/libcudnn.so.9.3.0: ""
    usr/lib/aarch64-linux-gnu/libnvinfer.so.10.3.0: ""
  driver: {cuda: "12.6", gpus: [[Orin, "8.7", 7990083584, true]]}
  expected:
    board: NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super
    l4t: 36.4.3
    jetpack: 6.x
    driver: 540.4.0
    libraries: [12.6.68, 9.3.0, 10.3.0]
    memory: [7990083584, null, 6041600000]
    profile: jetson-orin-nano
    install: pip install JETSON_WHEEL "numpy<2"

orin-nano-on-a-later-release:
  architecture: aarch64
  files:
    proc/device-tree/model: "NVIDIA Jetson Orin Nano Developer Kit\0"
    etc/nv_tegra_release: "# R36 (release), REVISION: 9.0, GCID: 1, BOARD: generic, EABI: aarch64\n"
  expected: {l4t: 36.9.0, jetpack: 6.x, profile: jetson-orin-nano}

agx-orin:
  architecture: aarch64
  files:
    proc/device-tree/model: "NVIDIA Jetson AGX Orin Developer Kit\0"
    etc/nv_tegra_release: |
      # R36 (release), REVISION: 3.0, GCID: 36923193, BOARD: generic, EABI: aarch64, DATE: Fri Jul 19 23:24:25 UTC 2024
      # KERNEL_VARIANT: oot
    usr/local/cuda/lib64/libcudart.so.12.2.140: ""
    usr/lib/aarch64-linux-gnu/libcudnn.so.8.9.4: ""
    usr/lib/aarch64-linux-gnu/libnvinfer.so.8.6.2: ""
  driver: {cuda: "12.2", gpus: [[Orin, "8.7", 32000000000, true]]}
  expected: {jetpack: 6.x, libraries: [12.2.140, 8.9.4, 8.6.2], profile: jetson-agx-orin}

jetpack-5:
  architecture: aarch64
  files:
    proc/device-tree/model: "NVIDIA Jetson Xavier NX Developer Kit\0"
    etc/nv_tegra_release: |
      # R35 (release), REVISION: 4.1, GCID: 33958178, BOARD: t186ref, EABI: aarch64, DATE: Tue Aug  1 19:57:35 UTC 2023
  driver: {cuda: "11.4", gpus: [[Xavier, "7.2", 7000000000, true]]}
  expected: {l4t: 35.4.1, jetpack: 5.x, profile: cpu, install: pip install "onnxruntime>=1.23"}

jetpack-7:
  architecture: aarch64
  files:
    proc/device-tree/model: "NVIDIA Jetson AGX Thor Developer Kit\0"
    etc/nv_tegra_release: |
      # R38 (release), REVISION: 2.0, GCID: 41844464, BOARD: generic, EABI: aarch64, DATE: Fri Aug 22 00:55:42 UTC 2025
      # KERNEL_VARIANT: oot
      INSTALL_TYPE=
  driver: {cuda: "13.0", gpus: [[NVIDIA Thor, "11.0", 131881680896, true]]}
  expected: {jetpack: 7.x, profile: jetson-agx-orin, install: pip install JETSON_WHEEL}

jetson-container:  # with --runtime nvidia: the release file is mounted, and the device tree masked
  architecture: aarch64
  files: {etc/nv_tegra_release: *r36, proc/driver/nvidia/version: *nvrm}
  driver: {cuda: "12.6", gpus: [[Orin, "8.7", 57454317568, true]]}
  expected: {board: null, jetpack: 6.x, profile: jetson-agx-orin}

jetson-container-without-the-runtime:
  architecture: aarch64
  files: {proc/sys/kernel/osrelease: "5.15.148-tegra\n", proc/driver/nvidia/version: *nvrm}
  expected:
    jetpack: null
    profile: jetson-orin-nano
    install: pip install JETSON_WHEEL "numpy<2"

raspberry-pi-5:
  architecture: aarch64
  files:
    proc/device-tree/model: "Raspberry Pi 5 Model B Rev 1.0\0"
  expected:
    board: Raspberry Pi 5 Model B Rev 1.0
    l4t: null
    profile: raspberry-pi-5
    install: pip install "onnxruntime>=1.23"

raspberry-pi-5-container:
  architecture: aarch64
  files:
    proc/cpuinfo: "processor\t: 0\n\nRevision\t: c04170\nModel\t\t: Raspberry Pi 5 Model B Rev 1.0\n"
  expected: {board: Raspberry Pi 5 Model B Rev 1.0, profile: raspberry-pi-5}

desktop:
  architecture: x86_64
  files: &desktop
    sys/class/dmi/id/product_name: "Precision 3660\n"
    proc/driver/nvidia/version: |
      NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.82.07  Wed Aug 13 2025
      GCC version:  gcc version 13.3.0 (Ubuntu 13.3.0-6ubuntu2~24.04.1)
    usr/local/cuda/lib64/libcudart.so.13.0.88: ""
    usr/lib/x86_64-linux-gnu/libcudnn.so.9.8.0: ""
    usr/lib/x86_64-linux-gnu/libcudnn.so.9.13.0: ""
  driver: {cuda: "13.0", gpus: [[NVIDIA GeForce RTX 4070, "8.9", 12000000000, false]]}
  expected:
    board: Precision 3660
    driver: 580.82.07
    libraries: [13.0.88, 9.13.0, null]
    profile: cuda-desktop
    install: pip install "onnxruntime-gpu[cuda,cudnn]>=1.23"

desktop-with-a-gpu-that-cuda-13-dropped:
  architecture: x86_64
  files: *desktop
  driver: {cuda: "13.0", gpus: [[NVIDIA GeForce GTX 1080, "6.1", 8000000000, false]]}
  expected: {install: 'pip install "onnxruntime-gpu[cuda,cudnn]>=1.23,<1.27"'}

desktop-with-a-driver-for-cuda-12:
  architecture: x86_64
  files: {}
  driver: {cuda: "12.4", gpus: [[NVIDIA GeForce RTX 4070, "8.9", 12000000000, false]]}
  expected: {install: 'pip install "onnxruntime-gpu[cuda,cudnn]>=1.23,<1.27"'}

desktop-without-a-driver:
  architecture: x86_64
  files:
    sys/bus/pci/devices/0000:01:00.0/vendor: "0x10de\n"
    sys/bus/pci/devices/0000:01:00.0/class: "0x030000\n"
  expected: {gpu: true, profile: x86-64}

desktop-with-only-a-chipset-of-nvidias:
  architecture: x86_64
  files:
    sys/bus/pci/devices/0000:00:00.0/vendor: "0x10de\n"
    sys/bus/pci/devices/0000:00:00.0/class: "0x060400\n"
  expected: {gpu: false}

container-with-limits:
  architecture: x86_64
  files:
    proc/self/cgroup: "0::/\n"
    proc/meminfo: "MemTotal:       16000000 kB\nMemAvailable:   12000000 kB\n"
    sys/fs/cgroup/memory.max: "134217728\n"
    sys/fs/cgroup/cpu.max: "150000 100000\n"
  expected: {memory: [16384000000, 134217728, 134217728], profile: x86-64}

x86-virtual-machine:
  architecture: x86_64
  files:
    proc/cpuinfo: "processor\t: 0\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n"
    proc/self/cgroup: "5:devices:/\n3:cpuset:/\n2:cpuacct:/\n1:cpu:/\n0::/\n"
    proc/meminfo: |
      MemTotal:       24681188 kB
      MemFree:        23388976 kB
      MemAvailable:   24104088 kB
    sys/fs/cgroup/cpu/cpu.cfs_quota_us: "-1\n"
    usr/local/cuda/lib64/libcudart.so.13: ""
  expected:
    board: null
    driver: null
    libraries: ["13", null, null]
    memory: [25273536512, null, 24682586112]
    profile: x86-64

mac:
  system: Darwin
  architecture: arm64
  files: {}
  expected:
    board: null
    libraries: [null, null, null]
    memory: [null, null, null]
    profile: cpu
    install: pip install "onnxruntime>=1.23"
