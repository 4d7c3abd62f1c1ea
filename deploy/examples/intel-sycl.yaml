# Compiles a SYCL program and runs it on 4 GiB of an Intel GPU: a quarter of a Flex 170.
# For a card under the xe driver, ask for gpu.intel.com/xe-memory-gib.
apiVersion: batch/v1
kind: Job
metadata:
  name: intel-sycl
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: sycl
          # The image brings the compiler and Intel's GPU runtime. The host needs neither.
          image: intel/oneapi-basekit
          command: [bash, -ec]
          args:
            - |
              cat > /tmp/squares.cc <<'END'
              #include <iostream>
              #include <sycl/sycl.hpp>

              int main() {
                sycl::queue queue(sycl::gpu_selector_v);
                int* squares = sycl::malloc_shared<int>(1000, queue);
                queue.parallel_for(1000, [=](sycl::id<1> i) { squares[i] = i[0] * i[0]; }).wait();
                std::cout << queue.get_device().get_info<sycl::info::device::name>()
                          << ": 999 squared is " << squares[999] << "\n";
                sycl::free(squares, queue);
              }
              END
              icpx -fsycl /tmp/squares.cc -o /tmp/squares
              /tmp/squares
          resources:
            limits:
              gpu.intel.com/i915-memory-gib: 4
