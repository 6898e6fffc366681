"""A ROS 2 node that feeds Keelwatch, and publishes its alarms as diagnostics.

    python3 ros_node.py /var/lib/keelwatch/auv

It speaks the wire format itself, so it runs on ROS's own Python with only pyzmq and msgpack.
"""

import struct
import sys
import time
import uuid
from operator import attrgetter

import msgpack
import rclpy
import zmq
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import BatteryState, Imu

# For each topic: its type, and the field of each of the pipeline's channels.
TOPICS = {
    "imu": (Imu, {"accel_z": "linear_acceleration.z", "yaw_rate": "angular_velocity.z"}),
    "battery": (BatteryState, {"voltage": "voltage", "current": "current"}),
}
PATIENCE = 3.0


class Keelwatch(Node):
    def __init__(self, state_dir):
        super().__init__("keelwatch")
        self.samples, self.queries = (zmq.Context.instance().socket(zmq.DEALER) for _ in range(2))
        for socket, name in ((self.samples, "samples"), (self.queries, "queries")):
            socket.linger, socket.immediate = 0, name == "queries"
            socket.connect(f"ipc://{state_dir}/sockets/{name}")
        self.run, self.seq = uuid.uuid4().hex, 0
        self.status, self.heard = None, 0.0
        for topic, (kind, fields) in TOPICS.items():
            self.create_subscription(kind, topic, self.sender(fields), qos_profile_sensor_data)
        self.diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(0.5, self.report)

    def sender(self, fields):
        def send(message):
            values, now = (
                [attrgetter(each)(message) for each in fields.values()],
                time.monotonic_ns(),
            )
            frame = {"version": 1, "source": "ros", "run": self.run, "seq": self.seq}
            frame |= {"channels": list(fields), "shape": [1, len(values)], "dtype": "<f8"}
            frame |= {"values": struct.pack(f"<{len(values)}d", *values)}
            offer(self.samples, frame | {"times": struct.pack("<q", now), "sent": now})
            self.seq += 1  # Even if it was dropped, so that the service reports the gap.

        return send

    def report(self):
        while self.samples.poll(0):
            if error := msgpack.unpackb(self.samples.recv()).get("error"):
                self.get_logger().error(error)
        while self.queries.poll(0):
            self.status, self.heard = msgpack.unpackb(self.queries.recv()), time.monotonic()
        offer(self.queries, {"type": "snapshot"})
        array = DiagnosticArray(status=list(self.statuses()))
        array.header.stamp = self.get_clock().now().to_msg()
        self.diagnostics.publish(array)

    def statuses(self):
        """Silence is never health: with no answer, or no data, the level is STALE."""
        if not self.status or time.monotonic() - self.heard > PATIENCE:
            yield status("service", DiagnosticStatus.STALE, "The service does not answer.")
            return
        yield status("service", DiagnosticStatus.OK, "Running.")
        for monitor, state in self.status["monitors"].items():
            blind = state in ("waiting", "blind")
            yield status(monitor, DiagnosticStatus.STALE if blind else DiagnosticStatus.OK, state)
        for alarm in self.status["alarms"]:
            grave = alarm["priority"] in ("high", "critical")
            level = DiagnosticStatus.ERROR if grave else DiagnosticStatus.WARN
            level = level if alarm["active"] else DiagnosticStatus.OK
            yield status(alarm["id"], level, f"{alarm['message']} {alarm['action']}".strip())


def status(name, level, message):
    return DiagnosticStatus(name=f"keelwatch/{name}", level=level, message=message)


def offer(socket, message):
    """A callback must never wait for the service."""
    if socket.poll(0, zmq.POLLOUT):
        socket.send(msgpack.packb(message))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Keelwatch(sys.argv[1]))
