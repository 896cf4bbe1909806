<!-- A WidowX 250 S based at the origin. Needs table.xml. Joint offsets, ranges and link masses
     follow MuJoCo Menagerie's description of Trossen Robotics' arm. Shapes and servos are our own.
     At zero the upper arm stands upright and the forearm points along +x. -->
<mujoco>
  <default>
    <default class="widowx">
      <!-- Armature is the rotor inertia seen through the gearbox. -->
      <joint axis="0 1 0" armature="0.03" damping="0.1"/>
      <!-- The arm meets the scene but not itself: with the gripper upright it cannot fold so far. -->
      <geom type="box" material="anodised" contype="0" conaffinity="1" solref="0.01 1"
            solimp="0.99 0.999 0.001"/>
      <default class="motor">
        <geom material="steel" mass="0" conaffinity="0"/>
      </default>
      <default class="finger">
        <joint type="slide" range="0.015 0.037" armature="0.2" damping="40" solreflimit="0.01 1"/>
        <geom material="rubber" mass="0.008"/>
      </default>
    </default>
    <default class="large_servo">
      <position kp="120" kv="6" forcerange="-8 8"/>
    </default>
    <default class="small_servo">
      <position kp="40" kv="2" forcerange="-4 4"/>
    </default>
  </default>

  <asset>
    <material name="anodised" rgba="0.12 0.12 0.13 1"/>
    <material name="rubber" rgba="0.13 0.42 0.70 1"/>
  </asset>

  <worldbody>
    <body name="base" childclass="widowx">
      <geom name="base" type="cylinder" fromto="0 0 0 0 0 0.07" size="0.055"/>
      <body name="turret" pos="0 0 0.072" gravcomp="1">
        <joint name="waist" axis="0 0 1" range="-3.142 3.142"/>
        <geom class="motor" pos="0 0 0.027" size="0.02 0.045 0.027" mass="0.481"/>
        <body name="upper_arm" pos="0 0 0.03865" gravcomp="1">
          <joint name="shoulder" range="-1.885 1.990"/>
          <geom name="upper_arm" pos="0 0 0.125" size="0.011 0.018 0.125" mass="0.431"/>
          <geom class="motor" pos="0.026 0 0.25" size="0.04 0.036 0.015"/>
          <body name="upper_forearm" pos="0.04975 0 0.25" gravcomp="1">
            <joint name="elbow" range="-2.147 1.606"/>
            <geom name="upper_forearm" pos="0.0875 0 0" size="0.0875 0.016 0.011" mass="0.235"/>
            <body name="lower_forearm" pos="0.175 0 0" gravcomp="1">
              <joint name="forearm_roll" axis="1 0 0" range="-3.142 3.142"/>
              <geom class="motor" pos="0.042 0 0" size="0.042 0.021 0.015" mass="0.221"/>
              <body name="wrist" pos="0.075 0 0" gravcomp="1">
                <joint name="wrist_angle" range="-1.745 2.147"/>
                <geom name="wrist" pos="0.03 0 0" size="0.034 0.017 0.014" mass="0.085"/>
                <body name="hand" pos="0.065 0 0" gravcomp="1">
                  <joint name="wrist_rotate" axis="1 0 0" range="-3.142 3.142"/>
                  <geom class="motor" pos="0.028 0 0" size="0.028 0.022 0.016" mass="0.08"/>
                  <geom name="rail" pos="0.061 0 0" size="0.005 0.048 0.014" mass="0.03"/>
                  <site name="tool" pos="0.108 0 0" size="0.003" group="3"/>
                  <body name="finger_a" pos="0.066 0 0" gravcomp="1" childclass="finger">
                    <joint name="finger_a" axis="0 1 0"/>
                    <geom pos="0.016 0.001 0" size="0.016 0.004 0.008" material="anodised"/>
                    <geom name="pad_a" pos="0.042 0 0" size="0.01 0.005 0.01"/>
                  </body>
                  <body name="finger_b" pos="0.066 0 0" gravcomp="1" childclass="finger">
                    <joint name="finger_b" axis="0 -1 0"/>
                    <geom pos="0.016 -0.001 0" size="0.016 0.004 0.008" material="anodised"/>
                    <geom name="pad_b" pos="0.042 0 0" size="0.01 0.005 0.01"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <equality>
    <joint name="jaw_gearing" joint1="finger_a" joint2="finger_b" solref="0.01 1"
           solimp="0.99 0.999 0.001"/>
  </equality>

  <actuator>
    <position name="waist" joint="waist" class="large_servo"/>
    <position name="shoulder" joint="shoulder" class="large_servo"/>
    <position name="elbow" joint="elbow" class="large_servo"/>
    <position name="forearm_roll" joint="forearm_roll" class="small_servo"/>
    <position name="wrist_angle" joint="wrist_angle" class="small_servo"/>
    <position name="wrist_rotate" joint="wrist_rotate" class="small_servo"/>
    <position name="jaw" joint="finger_a" kp="3000" forcerange="-12 12"/>
  </actuator>
</mujoco>
