<!-- A plain six-axis arm with a spherical wrist. It is no maker's. -->
<mujoco model="six-axis">
  <default>
    <geom type="capsule" size="0.04"/>
    <joint axis="0 1 0" range="-170 170"/>
  </default>
  <worldbody>
    <body name="base">
      <geom type="cylinder" fromto="0 0 0 0 0 0.08" size="0.08"/>
      <body name="turret" pos="0 0 0.08">
        <joint name="waist" axis="0 0 1"/>
        <geom fromto="0 0 0.05 0 0 0.14" size="0.055"/>
        <body name="upper_arm" pos="0 0 0.14">
          <joint name="shoulder" range="-110 110"/>
          <geom fromto="0 0 0 0 0 0.45" size="0.045"/>
          <body name="elbow" pos="0 0 0.45">
            <joint name="elbow" range="-155 155"/>
            <geom fromto="0 0 0 0 0 0.15"/>
            <body name="forearm" pos="0 0 0.15">
              <joint name="forearm_roll" axis="0 0 1"/>
              <geom fromto="0 0 0 0 0 0.3" size="0.033"/>
              <body name="wrist" pos="0 0 0.3">
                <joint name="wrist_pitch" range="-130 130"/>
                <geom fromto="0 0 0 0 0 0.06" size="0.03"/>
                <body name="flange" pos="0 0 0.08">
                  <joint name="wrist_roll" axis="0 0 1"/>
                  <geom fromto="0 0 0 0 0 0.09" size="0.012"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
