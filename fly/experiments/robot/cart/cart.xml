<!-- A cart on two driven wheels and two frictionless casters. Lengths are in metres.
     cart.onnx is one matrix: it turns the wheels at (2 forward -+ 0.16 turn) / 0.05 rad/s. -->
<mujoco model="cart">
  <default>
    <default class="paint"><geom contype="0" conaffinity="0" mass="0"/></default>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.05">
      <freejoint/>
      <geom pos="0.1 0 -0.03" size="0.0195" condim="1" priority="1" rgba="0.3 0.3 0.3 1"/>
      <geom pos="-0.1 0 -0.03" size="0.0195" condim="1" priority="1" rgba="0.3 0.3 0.3 1"/>
      <geom class="paint" type="ellipsoid" pos="0 0 0.015" size="0.135 0.065 0.045" rgba="0.2 0.45 0.75 1"/>
      <geom class="paint" type="capsule" fromto="0.1 0.015 0.03 0.17 0.06 0.1" size="0.005" rgba="0.9 0.6 0.1 1"/>
      <geom class="paint" type="capsule" fromto="0.1 -0.015 0.03 0.17 -0.06 0.1" size="0.005" rgba="0.9 0.6 0.1 1"/>
      <body name="left" pos="0 0.08 0">
        <joint name="left" axis="0 1 0" armature="0.002"/>
        <geom size="0.05" rgba="0.2 0.2 0.2 1"/>
      </body>
      <body name="right" pos="0 -0.08 0">
        <joint name="right" axis="0 1 0" armature="0.002"/>
        <geom size="0.05" rgba="0.2 0.2 0.2 1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="left" kv="0.1"/>
    <velocity joint="right" kv="0.1"/>
  </actuator>
</mujoco>
